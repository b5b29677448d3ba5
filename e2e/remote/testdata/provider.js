// A real authorization server on loopback, whose one user agrees to everything. It prints its issuer.
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

const provider = new Provider(issuer, {
  scopes: ["offline_access", "tools"],
  clients: [{ client_id: "resource", client_secret: "resource-secret", grant_types: [], response_types: [] }],
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    revocation: { enabled: true },
    introspection: { enabled: true, allowedPolicy: () => true },
    resourceIndicators: { getResourceServerInfo: (_, resource) => ({ scope: "tools", audience: resource }) },
  },
});
const endpoints = provider.callback();

server.on("request", async (request, response) => {
  if (!request.url.startsWith("/interaction/")) return endpoints(request, response);
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: "user", clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(params.resource, "tools");
  await provider.interactionFinished(request, response, { login: { accountId: "user" }, consent: { grantId: await grant.save() } });
});
console.log(`issuer=${issuer};`);
