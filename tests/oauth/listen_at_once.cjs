// The suite reads a server's port straight after listen(). With the host that loopback.cjs adds, Node would bind only
// after a look-up, so that one look-up is answered at once.
const dns = require("node:dns");

const lookup = dns.lookup;
dns.lookup = function (host, options, callback) {
  if (host !== "127.0.0.1" || !options?.all) return lookup.apply(this, arguments);
  callback(null, [{ address: host, family: 4 }]);
};
