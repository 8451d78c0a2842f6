//! Who sent a request. All but the signature itself is judged from the head, before any body is read.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use ebbdb_engine::{AccessKey, Database, Timestamp};
use hyper::{header::AUTHORIZATION, http::request::Parts};
use ring::hmac;

use super::{
    ALGORITHM, DATE, SERVICE, TERMINATOR, VITAL_HEADERS, format_date, parse_date, signing_key, string_to_sign,
};
use crate::failure::Failure;

const WINDOW: Duration = Duration::from_secs(15 * 60);

/// What the `Authorization` header says.
pub(crate) struct Claim<'a> {
    head: &'a Parts,
    /// The key's id and then the scope.
    credential: &'a str,
    key_id: &'a str,
    scope: &'a str,
    date: &'a str,
    signed_headers: &'a str,
    signature: &'a str,
}

/// Deriving a signing key costs more than using it, and a connection seldom changes its credential.
#[derive(Default)]
pub(crate) struct LastSigningKey(Mutex<Option<(String, hmac::Key)>>);

impl<'a> Claim<'a> {
    /// The claim of a request that is on time and names a key in force.
    pub fn of(head: &'a Parts, database: &Database) -> Result<Self, Failure> {
        let claim = Self::parse(head)?;
        let signed_at = parse_date(claim.date).ok_or_else(|| {
            incomplete("X-Amz-Date must be in ISO-8601 'basic format', as in 20160429T102300Z.")
        })?;
        claim.key(database)?;
        claim.check_scope()?;
        check_time(signed_at, database.real_time())?;
        Ok(claim)
    }

    /// No message quotes the header, in case a secret was put where the id belongs.
    fn parse(head: &'a Parts) -> Result<Self, Failure> {
        let header = head.headers.get(AUTHORIZATION).ok_or(Failure::Unsigned)?;
        let parameters = (header.to_str().ok())
            .and_then(|header| header.strip_prefix(ALGORITHM)?.strip_prefix(' '))
            .ok_or_else(|| incomplete(format!("Authorization header must use the algorithm {ALGORITHM}.")))?;
        let mut found = [("Credential", None), ("SignedHeaders", None), ("Signature", None)];
        for (name, value) in parameters.split(',').filter_map(|pair| pair.trim_ascii().split_once('=')) {
            if let Some((_, place)) = found.iter_mut().find(|(wanted, _)| *wanted == name) {
                *place = Some(value);
            }
        }
        let [credential, signed_headers, signature] = found.map(|(name, value)| {
            value.ok_or_else(|| incomplete(format!("Authorization header requires '{name}' parameter.")))
        });
        let (credential, signed_headers, signature) = (credential?, signed_headers?, signature?);
        let (key_id, scope) = credential.split_once('/').unwrap_or((credential, ""));
        let date = (head.headers.get(DATE).and_then(|date| date.to_str().ok()))
            .ok_or_else(|| incomplete("Authorization header requires existence of a 'X-Amz-Date' header."))?;
        check_signed_headers(signed_headers)?;
        Ok(Self { head, credential, key_id, scope, date, signed_headers, signature })
    }

    fn key(&self, database: &Database) -> Result<Arc<AccessKey>, Failure> {
        database.access_key(self.key_id).filter(|key| key.secret.is_some()).ok_or(Failure::UnknownKey)
    }

    fn check_scope(&self) -> Result<(), Failure> {
        let mut parts = self.scope.split('/');
        let [Some(day), Some(_any_region), Some(service), Some(TERMINATOR), None] =
            [(); 5].map(|()| parts.next())
        else {
            return Err(incomplete(format!("Credential must be keyid/date/region/service/{TERMINATOR}.")));
        };
        let wrong = |reason: String| Err(Failure::InvalidSignature(reason));
        if service != SERVICE {
            return wrong(format!("Credential should be scoped to correct service: '{SERVICE}'."));
        }
        if Some(day) != self.date.get(..8) {
            return wrong("Date in Credential scope does not match YYYYMMDD of X-Amz-Date.".into());
        }
        Ok(())
    }

    /// The key that signed `body`. It is looked up anew, as it may have been revoked meanwhile.
    pub fn verify(
        &self,
        body: &[u8],
        database: &Database,
        last: &LastSigningKey,
    ) -> Result<Arc<AccessKey>, Failure> {
        let key = self.key(database)?;
        let secret = key.secret.as_deref().ok_or(Failure::UnknownKey)?;
        let mut last = last.0.lock().expect("nothing panics while holding the signing key");
        last.take_if(|(credential, _)| credential != self.credential);
        let (_, signing_key) =
            last.get_or_insert_with(|| (self.credential.into(), signing_key(secret, self.scope)));

        let signed = string_to_sign(self.head, body, self.signed_headers, self.date, self.scope);
        let mut signature = [0; 32];
        // `hmac::verify` compares in constant time.
        if hex::decode_to_slice(self.signature, &mut signature).is_err()
            || hmac::verify(signing_key, &signed, &signature).is_err()
        {
            let reason = "The request signature we calculated does not match the signature you provided. \
                          Check your AWS Secret Access Key and signing method.";
            return Err(Failure::InvalidSignature(reason.into()));
        }
        Ok(key)
    }
}

fn check_signed_headers(signed_headers: &str) -> Result<(), Failure> {
    let mut names = signed_headers.split(';');
    // Were repeats allowed, a small head could make for megabytes to hash.
    if !names.clone().is_sorted_by(|earlier, later| earlier < later)
        || signed_headers.bytes().any(|byte| byte.is_ascii_uppercase())
    {
        return Err(incomplete("SignedHeaders must be in lower case and in order, without repeats."));
    }
    // Both lists are in order, so one pass will do.
    match VITAL_HEADERS.split(';').find(|vital| !names.any(|name| name == *vital)) {
        Some(vital) => {
            Err(incomplete(format!("'{vital}' must be a 'SignedHeader' in the AWS Authorization.")))
        }
        None => Ok(()),
    }
}

/// SDKs know these words, and correct their clocks by the reply's `Date`.
fn check_time(signed_at: Timestamp, now: Timestamp) -> Result<(), Failure> {
    let (state, comparison, bound, sign) = if signed_at + WINDOW < now {
        ("expired", "now earlier", Timestamp::from_millis(now.millis() - WINDOW.as_millis() as u64), '-')
    } else if signed_at > now + WINDOW {
        ("not yet current", "still later", now + WINDOW, '+')
    } else {
        return Ok(());
    };
    let [signed_at, bound, now] = [signed_at, bound, now].map(format_date);
    Err(Failure::InvalidSignature(format!(
        "Signature {state}: {signed_at} is {comparison} than {bound} ({now} {sign} 15 min.)"
    )))
}

fn incomplete(reason: impl Into<String>) -> Failure {
    Failure::IncompleteSignature(reason.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn window_is_fifteen_minutes_either_way() {
        let now = parse_date("20160429T102300Z").unwrap();
        let verdict =
            |date| check_time(parse_date(date).unwrap(), now).map_err(|failure| failure.to_string());

        assert_eq!(now.millis(), 1_461_925_380_000);
        assert_eq!((verdict("20160429T100800Z"), verdict("20160429T103800Z")), (Ok(()), Ok(())));
        assert_eq!(
            verdict("20160429T100759Z").unwrap_err(),
            "Signature expired: 20160429T100759Z is now earlier than 20160429T100800Z (20160429T102300Z - 15 min.)"
        );
        assert_eq!(
            verdict("20160429T103801Z").unwrap_err(),
            "Signature not yet current: 20160429T103801Z is still later than 20160429T103800Z \
             (20160429T102300Z + 15 min.)"
        );
    }
}
