//! Small C libraries that are loaded into the server, to stand between it and the system.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::server::run_tool;

pub const FAIL_CALL: &str = include_str!("fail_call.c");
pub const HOLD_BACK_CLOCKS: &str = include_str!("hold_back_clocks.c");

/// Compiles one of them in `directory`, and returns the path for `LD_PRELOAD`.
pub fn build(source: &str, directory: &TempDir) -> Result<PathBuf> {
    let (file, library) = (directory.path().join("preload.c"), directory.path().join("preload.so"));
    fs::write(&file, source)?;
    let flags = ["-shared", "-fPIC", "-O2", "-Wall", "-Wextra", "-Werror", "-o"];
    run_tool(Command::new("cc").args(flags).arg(&library).arg(&file).arg("-ldl"))?;
    Ok(library)
}
