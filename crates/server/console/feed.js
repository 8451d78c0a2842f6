// Expiries as they happen, read from the table's stream.

import { call, isRefusal } from "./api.js";
import { button, confirmChange, empty, errorBox, fill, grid, h, hint, loading, patch } from "./dom.js";
import { count, time } from "./format.js";
import { announceChange, poll } from "./live.js";
import { may, now, server } from "./server.js";
import { attributes, keyText, summary } from "./values.js";

/** A test clock moves in leaps, so under one the feed starts with all that the stream holds. */
const LOOK_BACK_SECONDS = 60;
/** A browser cannot follow a busy stream, so after this many full pages in a row it skips to the end. */
const [PAGE_RECORDS, MOST_PAGES] = [1000, 3];

/** A page also ends at about a megabyte. @param {StreamRecord[]} records */
const isFullPage = (records) =>
  records.length === PAGE_RECORDS ||
  records.reduce((sum, record) => sum + record.dynamodb.SizeBytes, 0) > 500_000;

/** Follows a stream, which has one shard. @param {string} StreamArn */
function streamReader(StreamArn) {
  /** @type {string | undefined} */
  let iterator;
  /** @type {object} */
  let start = server.TestClock
    ? { ShardIteratorType: "TRIM_HORIZON" }
    : { ShardIteratorType: "AT_TIMESTAMP", Timestamp: now() / 1000 - LOOK_BACK_SECONDS };

  async function seek() {
    const [{ ShardId }] = (await call("DescribeStream", { StreamArn })).StreamDescription.Shards;
    iterator = (await call("GetShardIterator", { StreamArn, ShardId, ...start })).ShardIterator;
    start = { ShardIteratorType: "LATEST" };
  }

  async function read() {
    if (!iterator) await seek();
    /** @type {StreamRecord[]} */
    const records = [];
    try {
      for (let pages = 0; pages < MOST_PAGES; pages++) {
        const page = await call("GetRecords", { ShardIterator: iterator, Limit: PAGE_RECORDS });
        records.push(...page.Records);
        iterator = page.NextShardIterator;
        if (!isFullPage(page.Records) || !iterator) return { records, hasSkipped: false };
      }
    } catch (error) {
      if (!isRefusal(error, "ExpiredIteratorException", "TrimmedDataAccessException")) throw error;
    }
    await seek();
    return { records, hasSkipped: true };
  }
  return { StreamArn, read };
}

/** @param {string} TableName */
async function enableStream(TableName) {
  await confirmChange(`Enable a stream on ${TableName}`, async () => ({
    preview: [
      h(
        "p",
        {},
        "The stream records the keys of every item that is written or removed, and keeps them for 24 hours. That adds to the cost of each write, and puts off the erasure of those keys by as long.",
      ),
    ],
    label: "Enable",
    act: () =>
      call("UpdateTable", {
        TableName,
        StreamSpecification: { StreamEnabled: true, StreamViewType: "KEYS_ONLY" },
      }),
  }));
  announceChange();
}

/** @param {Table} table @param {AbortSignal} signal @param {number} most how many expiries to keep in view */
export function feedCard(table, signal, most) {
  const { TableName } = table;
  const isFull = most > 10;
  const [rows, status, errors, tally] = [h("tbody"), h("div", {}, loading()), errorBox(), hint("")];
  const list = Object.assign(grid(["Removed at", "Key", ...(isFull ? ["Last attributes"] : [])], rows), {
    hidden: true,
  });
  /** @type {ReturnType<typeof streamReader> | undefined} */
  let reader;
  let [seen, hasGaps, isPaused] = [0, false, false];
  const pause = button(
    "Pause",
    () => {
      isPaused = !isPaused;
      fill(pause, isPaused ? "Continue" : "Pause");
      announceChange();
    },
    "quiet",
  );

  /** @param {StreamRecord} record */
  function rowOf({ dynamodb: { ApproximateCreationDateTime, Keys, OldImage } }) {
    const rest = attributes(OldImage ?? {}).filter(([name]) => !Object.hasOwn(Keys, name));
    const image = OldImage
      ? rest.map(([name, value]) => `${name}: ${summary(value)}`).join(", ")
      : "not in this stream";
    return h(
      "tr",
      "fresh",
      h("td", "hint", time(ApproximateCreationDateTime * 1000).slice(isFull ? 0 : 11)),
      h("td", "data", keyText(table, Keys)),
      isFull && h("td", "data wide hint", image),
    );
  }

  poll({ signal, errors }, async () => {
    if (isPaused) return;
    const { StreamSpecification, LatestStreamArn } = (await call("DescribeTable", { TableName })).Table;
    const arn = StreamSpecification?.StreamEnabled && LatestStreamArn;
    pause.hidden = !arn;
    if (!arn) {
      const offer = may("ADMIN")
        ? button("Enable a stream…", () => enableStream(TableName))
        : hint("Enabling one takes an admin key.");
      return patch(
        status,
        empty("This table has no stream", hint("The feed reads expiries from it."), offer),
      );
    }
    if (reader?.StreamArn !== arn) reader = streamReader(arn);
    const { records, hasSkipped } = await reader.read();
    const expiries = records.filter((record) => record.userIdentity?.Type === "Service");
    seen += expiries.length;
    hasGaps ||= hasSkipped;
    rows.prepend(...expiries.slice(-most).reverse().map(rowOf));
    while (rows.rows.length > most) rows.deleteRow(-1);
    list.hidden = seen === 0;
    patch(tally, seen > 0 && `${count(seen)} expired or evicted`, hasGaps && " · some skipped to keep up");
    patch(
      status,
      seen === 0 && empty("Waiting for an expiry", hint("Items show here as they expire or are evicted.")),
    );
  });
  return h(
    "section",
    "card feed",
    h("header", "row", h("h2", {}, "Live feed"), tally, pause),
    errors,
    list,
    status,
  );
}
