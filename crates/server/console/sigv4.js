// AWS Signature Version 4, for the one kind of request that the console sends.

const ALGORITHM = "AWS4-HMAC-SHA256";
const SIGNED_HEADERS = "host;x-amz-date;x-amz-target";

/** Browsers offer WebCrypto only to pages from HTTPS or localhost. */
export const canSign = Boolean(crypto.subtle);

/** @param {string} text */
const utf8 = (text) => new TextEncoder().encode(text);

/** @param {ArrayBuffer} bytes */
const hex = (bytes) =>
  Array.from(new Uint8Array(bytes), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** @param {string} text */
const sha256 = async (text) => hex(await crypto.subtle.digest("SHA-256", utf8(text)));

/** @param {BufferSource} secret @param {string} text */
async function hmac(secret, text) {
  const key = await crypto.subtle.importKey("raw", secret, { name: "HMAC", hash: "SHA-256" }, false, [
    "sign",
  ]);
  return crypto.subtle.sign("HMAC", key, utf8(text));
}

/**
 * The headers that sign a POST to this origin's root.
 * @param {AccessKey} key @param {string} target @param {string} body
 */
export async function signatureHeaders(key, target, body) {
  const date = new Date().toISOString().replace(/[-:]|\.\d+/g, "");
  // The server takes any region.
  const scope = [date.slice(0, 8), "us-east-1", "dynamodb", "aws4_request"];
  const headers = `host:${location.host}\nx-amz-date:${date}\nx-amz-target:${target}\n`;
  const request = ["POST", "/", "", headers, SIGNED_HEADERS, await sha256(body)].join("\n");

  /** @type {BufferSource} */
  let secret = utf8(`AWS4${key.secret}`);
  for (const part of scope) secret = await hmac(secret, part);
  const signature = await hmac(secret, [ALGORITHM, date, scope.join("/"), await sha256(request)].join("\n"));
  const credential = [key.id, ...scope].join("/");
  return {
    "X-Amz-Date": date,
    Authorization: `${ALGORITHM} Credential=${credential}, SignedHeaders=${SIGNED_HEADERS}, Signature=${hex(signature)}`,
  };
}
