// A client on the TypeScript SDK: node typescript.js 1|2 URL TOKEN. It prints what it gets, and waits for a line before its last call.
import { once } from 'node:events';

const [major, url, token] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport, ElicitRequestSchema } = major === '2' ? await import('@modelcontextprotocol/client') : {
  ...await import('@modelcontextprotocol/sdk/client/index.js'),
  ...await import('@modelcontextprotocol/sdk/client/streamableHttp.js'),
  ...await import('@modelcontextprotocol/sdk/types.js'),
};

const client = new Client({ name: 'typescript', version: major }, { capabilities: { elicitation: {} }, versionNegotiation: { mode: 'auto' } });
client.setRequestHandler(ElicitRequestSchema ?? 'elicitation/create', () => ({ action: 'accept', content: { who: 'me' } }));
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } }));

async function call(name, args) {
  const options = { onprogress: ({ progress }) => console.log('progress', progress) };
  const result = await client.callTool({ name, arguments: args }, ...(major === '2' ? [options] : [undefined, options]));
  console.log(result.content[0].text);
}

await client.listTools();
await call('a__progress', { then: 'reported' });
await call('a__ask', {});
console.log('waiting');
await once(process.stdin, 'data');
await call('a__echo', { text: 'still here' });
await client.close();
process.exit(0);
