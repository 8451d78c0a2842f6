import { DescribeLimitsCommand } from "@aws-sdk/client-dynamodb";

/**
 * Sends one of ebbdb's own operations in place of a stock one, so the SDK signs and retries it as usual.
 * @param {import("@aws-sdk/client-dynamodb").DynamoDBClient} client
 * @param {string} operation
 * @param {object} input
 * @returns {Promise<any>}
 */
export async function ebbdb(client, operation, input) {
  const command = new DescribeLimitsCommand({});
  let reply = "";
  /** @type {(next: any) => (args: any) => Promise<any>} */
  const swap = (next) => (args) => {
    args.request.headers["x-amz-target"] = `DynamoDB_20120810.${operation}`;
    args.request.body = JSON.stringify(input);
    return next(args);
  };
  /** @type {(next: any) => (args: any) => Promise<any>} */
  const keep = (next) => async (args) => {
    const result = await next(args);
    result.response.body = await client.config.streamCollector(result.response.body);
    reply = new TextDecoder().decode(result.response.body);
    return result;
  };
  command.middlewareStack.add(swap, { step: "build", priority: "high" });
  command.middlewareStack.add(keep, { step: "deserialize", priority: "low" });
  await client.send(command);
  return JSON.parse(reply);
}
