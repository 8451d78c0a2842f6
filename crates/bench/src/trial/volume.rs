//! A small ext4 file system of the trial's own, in a file, which can fill up and lose its power.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::server::{Launcher, run_tool};

/// Dropping it unmounts it, so whatever uses it must be dropped first.
pub struct Volume {
    image: PathBuf,
    root: PathBuf,
    _directory: TempDir,
}

impl Volume {
    pub fn create(launcher: &Launcher, bytes: u64) -> Result<Self> {
        let directory = launcher.directory()?;
        let (image, root) = (directory.path().join("image"), directory.path().join("root"));
        File::create(&image)?.set_len(bytes)?;
        fs::create_dir(&root)?;
        run_tool(Command::new("mkfs.ext4").args(["-q", "-b", "4096", "-m", "0"]).arg(&image))?;
        let volume = Self { image, root, _directory: directory };
        volume.mount().context("mounting a file system takes root and a loop device")?;
        Ok(volume)
    }

    /// A place for a data directory, which does not exist at first.
    pub fn data(&self) -> PathBuf {
        self.root.join("data")
    }

    fn mount(&self) -> Result<()> {
        // By default ext4 makes up for some syncs that a program forgets, and commits every five seconds.
        let options = "loop,noauto_da_alloc,commit=600";
        run_tool(Command::new("mount").args(["-o", options]).arg(&self.image).arg(&self.root)).map(drop)
    }

    fn unmount(&self) -> Result<()> {
        run_tool(Command::new("umount").arg(&self.root)).map(drop)
    }

    /// Stops the file system without writing out its dirty pages or its log, and mounts it again.
    pub fn cut_power(&self) -> Result<()> {
        // This path exists only while the volume is mounted, so no other file system can be hit.
        let inside = self.root.join("lost+found");
        run_tool(Command::new("xfs_io").args(["-x", "-c", "shutdown"]).arg(inside))?;
        self.unmount()?;
        self.mount()
    }

    /// Takes up all the room but `spare_bytes`, until `make_room` is called.
    pub fn fill(&self, spare_bytes: u64) -> Result<()> {
        let mut ballast = File::create(self.ballast())?;
        match io::copy(&mut io::repeat(1), &mut ballast) {
            Err(error) if error.kind() == ErrorKind::StorageFull => {}
            result => drop(result?),
        }
        Ok(ballast.set_len(ballast.metadata()?.len().saturating_sub(spare_bytes))?)
    }

    pub fn make_room(&self) -> Result<()> {
        Ok(fs::remove_file(self.ballast())?)
    }

    fn ballast(&self) -> PathBuf {
        self.root.join("ballast")
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        if let Err(error) = self.unmount() {
            eprintln!("{error:#}");
        }
    }
}
