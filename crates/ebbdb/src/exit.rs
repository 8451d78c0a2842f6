//! How a command ends, for scripts that need to tell one failure from another.

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use anyhow::{Error, Result};

use crate::{client::Refusal, output::harmless};

/// An error with an exit code of its own. Any other gives 1, and a wrong command line 2.
#[derive(Debug, thiserror::Error)]
pub enum Ending {
    #[error("{0}")]
    NotFound(String),
    #[error("nothing was changed{0}")]
    Unconfirmed(&'static str),
    #[error("the check found problems")]
    Problems,
}

fn code(error: &Error) -> u8 {
    let exception = error.downcast_ref::<Refusal>().map_or("", |refusal| &refusal.exception);
    let is_denial = ["AccessDenied", "Signature", "Authentication", "UnrecognizedClient"]
        .iter()
        .any(|word| exception.contains(word));
    match error.downcast_ref() {
        Some(Ending::NotFound(_)) => 3,
        Some(Ending::Unconfirmed(_)) => 4,
        Some(Ending::Problems) => 7,
        None if exception.ends_with("NotFoundException") => 3,
        None if is_denial => 5,
        None if error.is::<ureq::Error>() => 6,
        None => 1,
    }
}

pub fn report(outcome: Result<()>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever was reading, such as `head`, has seen enough.
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            let lines: Vec<_> = format!("{error:#}").lines().map(harmless).collect();
            eprintln!("ebbdb: {}", lines.join("\n"));
            code(&error).into()
        }
    }
}

#[derive(clap::Args)]
pub struct Consent {
    /// Go ahead without asking, even if items would be lost
    #[arg(long, short)]
    yes: bool,
}

impl Consent {
    /// Says what would happen, and succeeds only if the user agrees to it.
    pub fn ask(&self, consequence: &str) -> Result<()> {
        eprintln!("{consequence}");
        if self.yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() {
            return Err(Ending::Unconfirmed(": pass --yes to go ahead").into());
        }
        eprint!("Go ahead? [y/N] ");
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        if ["y", "yes"].contains(&&*answer.trim().to_lowercase()) {
            Ok(())
        } else {
            Err(Ending::Unconfirmed("").into())
        }
    }
}
