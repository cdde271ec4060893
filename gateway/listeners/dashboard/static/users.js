// A user's own connections, and the list of all users.

import { get, poll, post } from "./api.js";
import { h, show } from "./dom.js";
import { moment, visible } from "./format.js";
import { banner, empty, facts, heading, moreButton, openingRow, pill, searchBox, table } from "./parts.js";

const PAGE = 100;
const OWN_MILLISECONDS = 3000;
const ALL_MILLISECONDS = 15_000;
const NO_PROFILE = "You are a member of no profile, so you have no tools yet. Ask an admin to add you or one of your groups.";
const listed = (names) => visible(names.join(", ")) || "None";

/** Loads `path` now and then, and after each action. `draw` is given the answer and a way to act. */
function following(path, milliseconds, signal, notices, draw) {
  const load = async () => draw(await get(path), act);
  async function act(action, body) {
    try {
      await post(action, JSON.stringify(body));
      show(notices);
      await load();
    } catch (error) {
      show(notices, banner("bad", error.message));
    }
  }
  poll(load, milliseconds, signal);
}

function grants(user, act) {
  const row = ({ id, client, server, created, expires }) =>
    h("li", { "data-key": id },
      h("div",
        h("h2", visible(client)),
        h("p.muted", `${server ? `Only ${server}. ` : ""}Since ${moment(created)} · until ${moment(expires)}`)),
      h("button.small", { onclick: () => act("disconnection", { user: user.id, grant: id }) }, "Sign out"));
  return h("ul.plain.grants", { "aria-label": "Sign-ins" }, user.grants.map(row));
}

/** Their own credentials for servers. Only they can connect one. */
function accounts(user, act, isOwn) {
  const state = ({ is_connected, url }) => (is_connected ? "Connected" : url ? "Not connected" : "Stored, and no longer used");
  const row = (account) =>
    h("li", { "data-key": account.server },
      h("div", h("h2", visible(account.server)), h("p.muted", state(account))),
      h("div.actions",
        isOwn && account.url && h("a", { href: account.url }, account.is_connected ? "Change" : "Connect"),
        account.holds_any &&
          h("button.small", { onclick: () => act("disconnection", { user: user.id, server: account.server }) }, "Disconnect")));
  return user.accounts.length > 0 && h("ul.plain.grants", { "aria-label": "Accounts" }, user.accounts.map(row));
}

export function connectionsPage({ signal }) {
  const notices = h("div.banners");
  const content = h("div.stack");
  following("connections", OWN_MILLISECONDS, signal, notices, (user, act) =>
    show(content,
      !user.profiles.length && banner("warn", NO_PROFILE),
      h("div.card.padded", facts([
        ["Address for your hosts", h("code", user.url)],
        ["Profiles", listed(user.profiles)],
        ["Groups", listed(user.groups)],
      ])),
      user.accounts.length > 0 && h("div.card.padded", accounts(user, act, true)),
      h("div.card.padded", grants(user, act))));
  return { nodes: [heading("Connections", "Your accounts at servers, and the hosts and browsers that are signed in as you."), notices, content] };
}

export function usersPage({ signal }) {
  const notices = h("div.banners");
  const content = h("div");
  const [box, filter] = searchBox("Name or group", "", () => draw());
  const opened = new Set();
  let users, act;
  let shown = PAGE;

  function details(user) {
    const revoked = !user.revoked_by;
    const effect = revoked ? "Ends every sign-in and open call, refuses new ones, and deletes their credentials. Their folder is kept." : `Revoked by ${user.revoked_by}.`;
    return h("div.stack",
      facts([["Groups", listed(user.groups)], ["Id", user.id]]),
      accounts(user, act, false),
      grants(user, act),
      h("div.actions",
        h("button", { onclick: () => act("revocation", { user: user.id, revoked }) }, revoked ? "Revoke" : "Let sign in again"),
        h("span.muted", visible(effect))));
  }

  function row(user) {
    const state = user.revoked_by ? pill("revoked", "bad") : pill(user.is_admin ? "admin" : "user", user.is_admin ? "info" : "plain");
    return openingRow({
      key: user.id,
      title: visible(user.name),
      cells: [h("td.role", state), h("td", listed(user.profiles)), h("td", moment(user.signed_in)), h("td.figure", user.grants.length)],
      isOpen: opened.has(user.id),
      details: () => details(user),
      toggle() {
        if (!opened.delete(user.id)) opened.add(user.id);
        draw();
      },
    });
  }

  function showMore() {
    shown += PAGE;
    draw();
  }

  function draw() {
    if (!users) return;
    const wanted = filter.value.trim().toLowerCase();
    const found = users.filter((user) => [user.name, ...user.groups].some((name) => name.toLowerCase().includes(wanted)));
    if (!found.length) return show(content, h("div.card", empty("users", "No users", "A user appears here after a first sign-in.")));
    const columns = ["User", "Role", "Profiles", "Last sign-in", "Sign-ins#"];
    show(content, table("Users", columns, found.slice(0, shown).map(row)), moreButton(found.length - shown, showMore));
  }

  following("users", ALL_MILLISECONDS, signal, notices, (answer, given) => {
    users = answer.users;
    act = given;
    draw();
  });
  return { nodes: [heading("Users", "Everyone who has signed in.", box), notices, content] };
}
