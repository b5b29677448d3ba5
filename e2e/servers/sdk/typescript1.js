// The sample server on the TypeScript SDK 1.x, which speaks the legacy era.
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { z } from 'zod';

const text = (value) => ({ content: [{ type: 'text', text: String(value) }] });
const server = new McpServer({ name: 'typescript1-sample', version: '1.0.0' });

server.registerTool('add', { inputSchema: { a: z.number(), b: z.number() } }, async ({ a, b }, extra) => {
  await extra.sendNotification({ method: 'notifications/progress', params: { progressToken: extra._meta.progressToken, progress: 1 } });
  return text(a + b);
});
server.registerTool('greet', {}, async () => {
  const answer = await server.server.elicitInput({ message: 'Who?', requestedSchema: { type: 'object', properties: { who: { type: 'string' } } } });
  return text(`Hello, ${answer.content.who}`);
});
server.registerResource('note', 'note://today', {}, (uri) => ({ contents: [{ uri: uri.href, text: 'A note.' }] }));
server.registerPrompt('review', {}, () => ({ messages: [{ role: 'user', content: text('Review this.').content[0] }] }));

await server.connect(new StdioServerTransport());
