// Attribute values as text. Numbers stay strings throughout, so all 38 digits survive.

/** @type {Record<keyof Value, string>} */
export const TYPES = {
  S: "String",
  N: "Number",
  B: "Binary",
  BOOL: "Boolean",
  NULL: "Null",
  L: "List",
  M: "Map",
  SS: "String set",
  NS: "Number set",
  BS: "Binary set",
};

/** What to type for each. @type {Record<keyof Value, string>} */
export const EXAMPLES = {
  S: "text",
  N: "12.5",
  B: "base64",
  BOOL: "true or false",
  NULL: "null",
  L: '[{"S": "a"}, {"N": "1"}]',
  M: '{"name": {"S": "a"}}',
  SS: '["a", "b"]',
  NS: '["1", "2"]',
  BS: '["AQ==", "Ag=="]',
};

/** @param {Value} value */
export const typeOf = (value) => /** @type {keyof Value} */ (Object.keys(value)[0]);

/** Attributes can be called `constructor` or `__proto__`. @param {Item} item @param {string} name */
export const attribute = (item, name) => (Object.hasOwn(item, name) ? item[name] : undefined);

/** The item's own attributes, without those that tell of its expiry. @param {Item} item */
export const attributes = (item) => Object.entries(item).filter(([name]) => !name.startsWith("ebb:"));

/** The partition key's name, and then the sort key's if there is one. @param {Keyed} source */
export const keyNames = (source) => source.KeySchema.map((key) => key.AttributeName);

/** @param {Table} table @param {string} name */
export const keyType = (table, name) =>
  table.AttributeDefinitions.find((definition) => definition.AttributeName === name)?.AttributeType ?? "S";

/** @param {Table} table @param {Item} item @returns {Item} */
export const keyOf = (table, item) => Object.fromEntries(keyNames(table).map((name) => [name, item[name]]));

/** @param {Table} table @param {Item} item */
export const keyText = (table, item) =>
  keyNames(table)
    .map((name) => summary(item[name]))
    .join(" / ");

/** One short line for reading, not for editing. @param {Value} value */
export function summary(value) {
  const text = value.S || plain(value);
  return text.length > 200 ? `${text.slice(0, 200)}…` : text;
}

/** @param {Value} value @returns {string} */
function plain(value) {
  if (value.S !== undefined) return JSON.stringify(value.S);
  if (value.L) return `[${value.L.map(plain).join(", ")}]`;
  if (value.M)
    return `{${Object.entries(value.M)
      .map(([name, inner]) => `${name}: ${plain(inner)}`)
      .join(", ")}}`;
  const members = value.SS?.map((S) => plain({ S })) ?? value.NS ?? value.BS;
  return members ? `{${members.join(", ")}}` : toText(value);
}

/** The text that `fromText` reads back exactly. @param {Value} value */
export function toText(value) {
  if (value.NULL) return "null";
  const inner = value[typeOf(value)];
  if (typeof inner === "string") return inner;
  const line = JSON.stringify(inner);
  return line.length > 60 ? JSON.stringify(inner, null, 2) : line;
}

/** Checks the shape, and leaves the rest to the server. @param {keyof Value} type @param {string} text @param {string} name @returns {Value} */
export function fromText(type, text, name) {
  if (type === "S") return { S: text };
  if (type === "NULL") return { NULL: true };
  const refusal = new Error(`${name} must be a ${TYPES[type]}, written like this: ${EXAMPLES[type]}`);
  if (type === "B") return { B: text.trim() };
  if (type === "N") {
    if (!/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text.trim())) throw refusal;
    return { N: text.trim() };
  }
  const inner = parseJson(text, refusal);
  const isShaped =
    type === "BOOL"
      ? typeof inner === "boolean"
      : inner instanceof Object && Array.isArray(inner) === (type !== "M");
  if (!isShaped) throw refusal;
  return { [type]: inner };
}

/** Refuses bare numbers, which JavaScript would round. @param {string} text @param {Error} refusal @returns {unknown} */
export function parseJson(text, refusal) {
  try {
    return JSON.parse(text, (_, value) => {
      if (typeof value === "number") throw refusal;
      return value;
    });
  } catch {
    throw refusal;
  }
}
