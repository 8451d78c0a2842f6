// The parts of the API's replies that the console reads.

/** Exactly one member is present. */
type Value = {
  S?: string;
  N?: string;
  B?: string;
  BOOL?: boolean;
  NULL?: boolean;
  SS?: string[];
  NS?: string[];
  BS?: string[];
  L?: Value[];
  M?: Item;
};
type Item = { [name: string]: Value };
type Role = "READ" | "WRITE" | "ADMIN";
type AccessKey = { id: string; secret: string };

type Server = {
  Version: string;
  NowMillis: number;
  TestClock: boolean;
  Region: string;
  Warnings: string[];
  Role?: Role;
  TablePattern?: string;
};

type Keyed = { IndexName?: string; KeySchema: { AttributeName: string }[] };
type Table = Keyed & {
  TableName: string;
  AttributeDefinitions: { AttributeName: string; AttributeType: keyof Value }[];
  GlobalSecondaryIndexes?: Keyed[];
  LocalSecondaryIndexes?: Keyed[];
  StreamSpecification?: { StreamEnabled: boolean };
  LatestStreamArn?: string;
};

type Policy = {
  MaxAgeSeconds?: number | null;
  MaxAgeIsHardLimit: boolean;
  ExpiredReads: string;
  Removal: string;
  RemovalDelaySeconds: number;
  MaxItemsPerPartition?: number | null;
  WhenFull: string;
};

type Expiry = {
  ExpiryPolicy: Policy;
  StoredItems: number;
  RemovedItems: number;
  RemovedByRule: Record<string, number>;
  EvictedItems: number;
  LagMillis: number;
  LateUpdates: number;
  SuspectWrites: number;
  Held?: { BackupTakenAtMillis: number; ItemsOverdueWhenRestored: number };
  NowMillis: number;
};

type Amount = { Items: number; Bytes: number };
type Forecast = {
  NowMillis: number;
  StoredItems: number;
  ItemsExpiringNow: number;
  Overdue: Amount;
  Buckets: (Amount & { FromMillis: number; UntilMillis: number })[];
  NeverExpiring: Amount;
  Suspect: { Kind: string; Count: number; SampleKeys: Item[] }[];
  Sampled: boolean;
  ItemsRead: number;
};

type Explanation = {
  State: "LIVE" | "EXPIRED" | "ABSENT";
  Rule: string;
  ExpiresAtMillis?: number;
  ModifiedAtMillis?: number;
  Notes: string[];
};

type Page = { Items: Item[]; LastEvaluatedKey?: Item };
type StreamRecord = {
  userIdentity?: { Type: string };
  dynamodb: { ApproximateCreationDateTime: number; SizeBytes: number; Keys: Item; OldImage?: Item };
};

/** By operation. */
type Replies = {
  DescribeServer: Server;
  ListTables: { TableNames: string[]; LastEvaluatedTableName?: string };
  DescribeTable: { Table: Table };
  DescribeExpiry: Expiry;
  DescribeTimeToLive: { TimeToLiveDescription: { AttributeName?: string } };
  ForecastExpiry: Forecast;
  ExplainItemExpiry: Explanation;
  ResumeExpiry: { ItemsExpiringNow: number };
  GetItem: { Item?: Item };
  Query: Page;
  Scan: Page;
  DescribeStream: { StreamDescription: { Shards: { ShardId: string }[] } };
  GetShardIterator: { ShardIterator: string };
  GetRecords: { Records: StreamRecord[]; NextShardIterator?: string };
  PutItem: unknown;
  UpdateItem: unknown;
  DeleteItem: unknown;
  UpdateTable: unknown;
  UpdateTimeToLive: unknown;
  UpdateExpiryPolicy: unknown;
  SetClock: unknown;
};

type Child = Node | string | false | null | undefined;
