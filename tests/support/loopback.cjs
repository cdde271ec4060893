// Preloaded into Node servers that take no host and so listen on every interface: binds their TCP ports to loopback,
// and prints each port, so that they can be given port 0.
const net = require("node:net");

const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (where, ...rest) {
  const options = typeof where === "object" ? where : { port: Number(where) };
  const callbacks = rest.filter((argument) => typeof argument === "function");
  this.once("listening", () => console.log(`listening on ${this.address().port}`));
  return listen.call(this, { ...options, host: "127.0.0.1" }, ...callbacks);
};
