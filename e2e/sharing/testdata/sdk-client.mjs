// Drives the shim with the TypeScript SDK, which checks each reply against its
// schemas, and prints what it got as JSON.
//
//   sdk-client.mjs legacy|modern SESSIONS SHIM FILE
const [era, sessions, shim, file] = process.argv.slice(2);
const modern = era === "modern";
const { Client } = await import(modern ? "@modelcontextprotocol/client" : "@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = await import(
  modern ? "@modelcontextprotocol/client/stdio" : "@modelcontextprotocol/sdk/client/stdio.js"
);

async function session(number) {
  const client = new Client({ name: `sdk-${era}`, version: "1.0.0" }, modern ? { versionNegotiation: { mode: "auto" } } : {});
  const errors = [];
  client.onerror = (error) => errors.push(String(error));
  await client.connect(new StdioClientTransport({ command: shim, env: process.env }));
  const text = async (name, args) => (await client.callTool({ name, arguments: args })).content[0].text;

  const { tools } = await client.listTools();
  const { resources } = await client.listResources();
  const { resourceTemplates } = await client.listResourceTemplates();
  const { prompts } = await client.listPrompts();
  const resource = resources.find(({ uri }) => uri.startsWith("everything://"));
  const seen = {
    tools: tools.map(({ name }) => name),
    templates: resourceTemplates.map(({ uriTemplate }) => uriTemplate),
    prompts: prompts.map(({ name }) => name),
    listedUri: resource.uri,
    read: (await client.readResource({ uri: resource.uri })).contents[0],
    prompt: (await client.getPrompt({ name: "everything__args-prompt", arguments: { city: `city ${number}` } })).messages[0].content.text,
    echo: await text("everything__echo", { message: `${era} ${number}` }),
    file: await text("files__read_text_file", { path: file }),
    graph: await text("memory__read_graph", {}),
    status: JSON.parse(await text("gateway_status", {})),
    errors,
  };
  return { client, seen };
}

const all = await Promise.all(Array.from({ length: Number(sessions) }, (_, number) => session(number)));
console.log(JSON.stringify({ jsonrpc: "2.0", method: "seen", params: { sessions: all.map(({ seen }) => seen) } }));

// The sessions stay open until the test has looked at the daemon.
for await (const _ of process.stdin);
await Promise.all(all.map(({ client }) => client.close()));
