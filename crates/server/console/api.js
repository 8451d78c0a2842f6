// Calls to the server's public API, as whoever is signed in.

import { signatureHeaders } from "./sigv4.js";

const KEY_ENTRY = "ebbdb.key";
const OF_STREAMS = ["DescribeStream", "GetShardIterator", "GetRecords"];
const NEEDS_SIGN_IN = [
  "MissingAuthenticationTokenException",
  "UnrecognizedClientException",
  "InvalidSignatureException",
  "IncompleteSignatureException",
];

export class Refusal extends Error {
  /** @param {{ __type?: string, message?: string, Message?: string, Item?: Item }} reply */
  constructor(reply) {
    super(reply.message ?? reply.Message);
    this.name = reply.__type?.split("#")[1] ?? "Error";
    /** What a failed condition found, if that was asked for. */
    this.item = reply.Item;
  }
}

/** @param {unknown} error @param {...string} names @returns {error is Refusal} */
export const isRefusal = (error, ...names) => error instanceof Refusal && names.includes(error.name);

/** @param {unknown} error */
export const needsSignIn = (error) => isRefusal(error, ...NEEDS_SIGN_IN);

/** @returns {AccessKey | null} */
export const currentKey = () => JSON.parse(sessionStorage.getItem(KEY_ENTRY) ?? "null");

/** Keeps the key until the tab closes. @param {AccessKey | null} key */
export function useKey(key) {
  if (key) sessionStorage.setItem(KEY_ENTRY, JSON.stringify(key));
  else sessionStorage.removeItem(KEY_ENTRY);
}

/**
 * @template {keyof Replies} Operation
 * @param {Operation} operation @param {object} request
 * @returns {Promise<Replies[Operation]>}
 */
export async function call(operation, request = {}, key = currentKey()) {
  const target = `DynamoDB${OF_STREAMS.includes(operation) ? "Streams" : ""}_20120810.${operation}`;
  const body = JSON.stringify(request);
  const headers = {
    "Content-Type": "application/x-amz-json-1.0",
    "X-Amz-Target": target,
    ...(key && (await signatureHeaders(key, target, body))),
  };
  const response = await fetch("/", { method: "POST", headers, body }).catch((cause) => {
    throw new Error("The server cannot be reached.", { cause });
  });
  const reply = await response.json().catch((cause) => {
    throw new Error(`The reply, with status ${response.status}, is not from ebbdb or was cut short.`, {
      cause,
    });
  });
  if (!response.ok) throw new Refusal(reply);
  return reply;
}

/** @param {string} TableName */
export const ttlAttribute = async (TableName) =>
  (await call("DescribeTimeToLive", { TableName })).TimeToLiveDescription.AttributeName;

/** @type {Map<string, Promise<unknown>>} */
const forecastsUnderWay = new Map();

/**
 * A forecast can read a whole table, so each waits for the one before it, and is dropped if it is
 * no longer wanted by then.
 * @param {string} TableName @param {object} request @param {AbortSignal} signal
 */
export function forecast(TableName, request, signal) {
  const turn = (forecastsUnderWay.get(TableName) ?? Promise.resolve()).then(() => {
    signal.throwIfAborted();
    return call("ForecastExpiry", { TableName, ...request });
  });
  forecastsUnderWay.set(
    TableName,
    turn.catch(() => {}),
  );
  return turn;
}
