//! The workloads whose signatures ebbdb verifies. Requests are signed beforehand and replayed, so
//! that the generator does no more work than it does without a key.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use fastrand::Rng;
use serde::Deserialize;

use super::dataset::Dataset;
use super::{Outcome, Outcomes, Plan};
use crate::clock::{Deadline, Timestamp};
use crate::generator::template::{Template, Values};
use crate::generator::{Keys, Request};
use crate::server::{Server, run_tool};

/// All of them are held in memory.
const MOST_REQUESTS: u64 = 100_000;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Key {
    access_key_id: String,
    secret_access_key: String,
}

/// Gives the server a key, after which it answers no other workload.
pub(super) async fn run(plan: &Plan, server: &Server) -> Result<Outcomes> {
    let (mut outcomes, mut workloads) = (Outcomes::new(), plan.workloads());
    workloads.retain(|workload| workload.is_signed());
    if workloads.is_empty() {
        return Ok(outcomes);
    }
    let (table, items) = Dataset::Plain.prepare(server.address, plan.items).await?;
    let created = run_tool(&mut server.remote_command(&["key", "create", "--role", "admin", "--json"]))?;
    let key: Key = serde_json::from_str(&created)?;

    let (items, mut rng) = (items.min(MOST_REQUESTS), Rng::with_seed(0));
    for workload in workloads {
        let mut request = workload.request(&table).await?;
        let signed = (0..items).map(|item| {
            let values = Values {
                items: &[item],
                partitions: table.partitions,
                deadline: Deadline::FAR_OFF.resolve(),
            };
            key.sign(request.template.fill(&values, &mut rng))
        });
        let request = Request { template: Template::by_item(signed.collect::<Result<_>>()?), ..request };
        let measured = plan.measure(workload, table.generator(request, Keys::RandomBelow(items))).await;
        outcomes.insert(workload, measured.unwrap_or_else(Outcome::from));
    }
    Ok(outcomes)
}

impl Key {
    /// Replaces a request's dummy signature with a true one.
    fn sign(&self, request: &[u8]) -> Result<Vec<u8>> {
        let (head, body) =
            str::from_utf8(request)?.split_once("\r\n\r\n").context("the request has no body")?;
        let mut headers: Vec<_> = head.lines().filter_map(|line| line.split_once(": ")).collect();
        headers.retain(|(name, _)| !matches!(*name, "Authorization" | "X-Amz-Date"));

        let identity =
            Credentials::new(&self.access_key_id, &self.secret_access_key, None, None, "ebbdb").into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region("us-east-1")
            .name("dynamodb")
            .time(UNIX_EPOCH + Duration::from_millis(Timestamp::now().0))
            .settings(SigningSettings::default())
            .build()?;
        let body_bytes = SignableBody::Bytes(body.as_bytes());
        let signable =
            SignableRequest::new("POST", "http://localhost/", headers.iter().copied(), body_bytes)?;
        let (added, _) = sign(signable, &parameters.into())?.into_parts();

        let headers = headers.into_iter().chain(added.headers());
        let head: String = headers.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        Ok(format!("POST / HTTP/1.1\r\n{head}\r\n{body}").into_bytes())
    }
}
