#!/usr/bin/env bash
# Five sessions that vanish on time, through the AWS CLI.
#
# Start a fresh server whose clock stands at 10:23 UTC on 29 April 2016, then run this script:
#
#     cargo run -- serve --in-memory --test-clock=1461925380
#     examples/session_data.sh
#
# Set EBBDB_ENDPOINT if the server is not on its default address.
set -euo pipefail

endpoint=${EBBDB_ENDPOINT:-http://127.0.0.1:8000}
export AWS_ACCESS_KEY_ID=any AWS_SECRET_ACCESS_KEY=any AWS_EC2_METADATA_DISABLED=true AWS_PAGER=

dynamodb() {
  aws dynamodb "$@" --table-name SessionData --endpoint-url "$endpoint" --region us-east-1 --output text
}

put_session() {
  dynamodb put-item --item '{
    "UserName": {"S": "'"$1"'"}, "SessionId": {"S": "'"$2"'"},
    "CreationTime": {"N": "'"$3"'"}, "ExpirationTime": {"N": "'"$4"'"}
  }'
}

# SetClock is ebbdb's own operation, so the AWS CLI has no command for it.
set_clock() {
  local reply
  reply=$(curl --silent --show-error --fail-with-body "$endpoint" \
    --header 'X-Amz-Target: DynamoDB_20120810.SetClock' --data '{"EpochMillis": '"$1"'}') ||
    { echo "$reply" >&2 && exit 1; }
}

expect_users_at() {
  local millis=$1 expected=$2 users
  set_clock "$millis"
  users=$(dynamodb scan --query "join(' ', sort(Items[].UserName.S))")
  echo "at $millis ms: ${users:-nobody}"
  [[ $users == "$expected" ]] || { echo "but expected: ${expected:-nobody}" >&2 && exit 1; }
}

dynamodb create-table --billing-mode PAY_PER_REQUEST \
  --attribute-definitions AttributeName=UserName,AttributeType=S AttributeName=SessionId,AttributeType=S \
  --key-schema AttributeName=UserName,KeyType=HASH AttributeName=SessionId,KeyType=RANGE >/dev/null
dynamodb update-time-to-live --time-to-live-specification Enabled=true,AttributeName=ExpirationTime >/dev/null

#           user  session        created    expires
put_session user1 74686572652773 1461931200 1461938400
put_session user2 6e6f7468696e67 1461920400 1461927600
put_session user3 746f2073656520 1461922200 1461929400
put_session user4 68657265212121 1461925380 1461932580
put_session user5 6e6572642e2e2e 1461920400 1461927600

# A session is there at its deadline, and gone a millisecond later.
expect_users_at 1461927600000 "user1 user2 user3 user4 user5"
expect_users_at 1461927600001 "user1 user3 user4"
expect_users_at 1461938400000 "user1"
expect_users_at 1461938400001 ""
