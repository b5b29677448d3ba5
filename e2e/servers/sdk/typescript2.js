// The sample server on the TypeScript SDK 2.x, which speaks the era that it is first addressed in.
import { acceptedContent, inputRequired, McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const block = (value) => ({ type: 'text', text: String(value) });

serveStdio(() => {
  const server = new McpServer({ name: 'typescript2-sample', version: '1.0.0' });
  server.registerTool('add', { inputSchema: z.object({ a: z.number(), b: z.number() }) }, async ({ a, b }, { mcpReq }) => {
    await mcpReq.notify({ method: 'notifications/progress', params: { progressToken: mcpReq._meta.progressToken, progress: 1 } });
    return { content: [block(a + b)] };
  });
  server.registerTool('greet', {}, ({ mcpReq }) => {
    const answer = acceptedContent(mcpReq.inputResponses, 'who');
    if (answer) return { content: [block(`Hello, ${answer.who}`)] };
    return inputRequired({ inputRequests: { who: inputRequired.elicit({ message: 'Who?', requestedSchema: z.object({ who: z.string() }) }) } });
  });
  server.registerResource('note', 'note://today', {}, ({ href }) => ({ contents: [{ uri: href, text: 'A note.' }] }));
  server.registerPrompt('review', {}, () => ({ messages: [{ role: 'user', content: block('Review this.') }] }));
  return server;
});
