// Preloaded into the real servers, so that none can reach a host.
require("node:net").Socket.prototype.connect = () => {
  throw new Error("the tests are offline");
};
