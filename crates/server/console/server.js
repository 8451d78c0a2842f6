// What is known of the server: its clock, and what the key in use may do.

import { call } from "./api.js";

/** @type {Role[]} */
const ROLES = ["READ", "WRITE", "ADMIN"];

/** @type {Server} */
export let server;
let heardAt = 0;

export async function describeServer() {
  server = await call("DescribeServer");
  heardAt = performance.now();
}

/** The database's time in epoch milliseconds, whatever this machine's clock says. */
export const now = () => server.NowMillis + (server.TestClock ? 0 : performance.now() - heardAt);

/** A server without keys names no role, and allows everything. @param {Role} role */
export const may = (role) => ROLES.indexOf(server.Role ?? "ADMIN") >= ROLES.indexOf(role);
