// The browser tests, in their order.

import "./screens/first.js";
import "./screens/overview.js";
import "./screens/server.js";
import "./screens/calls.js";
import "./screens/try.js";
import "./screens/sessions.js";
import "./screens/crowd.js";
import "./screens/layout.js";
import "./screens/last.js";
