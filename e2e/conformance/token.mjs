// The suite has no option for a token, so this is loaded before it and adds one to each request.
import { subscribe } from 'node:diagnostics_channel';
import http from 'node:http';
import { syncBuiltinESMExports } from 'node:module';

const authorization = `Bearer ${process.env.MCPMUX_TOKEN}`;

subscribe('undici:request:create', ({ request }) => request.addHeader('authorization', authorization));

const { request } = http;
http.request = (...args) => request(...args).setHeader('authorization', authorization);
syncBuiltinESMExports();
