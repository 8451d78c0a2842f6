//! Servers that the benchmark starts: on a free loopback port, with a fresh directory on disk.
//!
//! Dropping one kills its process and deletes its data.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fmt};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::wire::{Connection, Protocol};

const START_TIMEOUT: Duration = Duration::from_secs(120);
/// Linux reports CPU time in ticks of this length, whatever the kernel's own rate.
const CPU_TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Product {
    Ebbdb,
    Dynoxide,
    Dynalite,
    Valkey,
    #[cfg_attr(not(feature = "mongodb"), expect(dead_code, reason = "it is measured through its driver"))]
    Mongodb,
    Ceiling,
}

impl fmt::Display for Product {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Ebbdb => "ebbdb",
            Self::Dynoxide => "Dynoxide",
            Self::Dynalite => "dynalite",
            Self::Valkey => "Valkey",
            Self::Mongodb => "MongoDB",
            Self::Ceiling => "the ceiling",
        })
    }
}

impl Product {
    fn configure(self, command: &mut Command, address: SocketAddr, data: &Path) {
        let (host, port) = (&address.ip().to_string(), &address.port().to_string());
        match self {
            Self::Ebbdb => command.args(["serve", "--listen", &address.to_string(), "--data"]).arg(data),
            Self::Dynoxide => {
                command.args(["--host", host, "--port", port, "--db-path"]).arg(data.join("db"))
            }
            Self::Dynalite => command.args(["--host", host, "--port", port, "--path"]).arg(data),
            Self::Valkey => command
                .args(["--bind", host, "--port", port, "--save", ""])
                .args(["--appendonly", "yes", "--appendfsync", "always", "--dir"])
                .arg(data),
            Self::Mongodb => command
                .args(["--bind_ip", host, "--port", port, "--nounixsocket"])
                .args(["--setParameter", "ttlMonitorSleepSecs=1", "--dbpath"])
                .arg(data),
            Self::Ceiling => command.args(["ceiling", "--port", port]),
        };
    }
}

#[derive(clap::Args)]
pub struct Launcher {
    /// Where servers keep their data; it must be on disk [default: beside this program]
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
    /// Start ebbdb with a `--memory` budget of this many MiB, instead of its default
    #[arg(long, value_name = "MIB")]
    pub memory_mib: Option<u32>,
}

impl Launcher {
    pub async fn start(&self, product: Product, program: &Path) -> Result<Server> {
        // The system's temporary directory is often in memory, where a sync costs nothing.
        let scratch = match &self.scratch {
            Some(scratch) => scratch.clone(),
            None => env::current_exe()?.with_file_name(""),
        };
        let directory = TempDir::with_prefix_in("bench-", scratch)?;
        let data = directory.path().join("data");
        fs::create_dir(&data)?;
        let log = directory.path().join("log");
        let output = File::create(&log)?;
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;

        let mut command = Command::new(program);
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        product.configure(&mut command, address, &data);
        if let (Product::Ebbdb, Some(mib)) = (product, self.memory_mib) {
            command.args(["--memory", &format!("{mib}MiB")]);
        }
        // A stray setting in the environment would change what is measured.
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"EBBDB_")) {
            command.env_remove(name);
        }

        let began = Instant::now();
        let process = command.spawn().with_context(|| format!("starting {}", program.display()))?;
        let mut server = Server {
            address,
            startup: Duration::ZERO,
            product,
            command,
            process,
            data,
            log,
            _directory: directory,
        };
        server.await_ready(began).await?;
        Ok(server)
    }
}

pub struct Server {
    pub address: SocketAddr,
    /// How long the latest start took, from spawning the process until it was ready.
    pub startup: Duration,
    product: Product,
    command: Command,
    process: Child,
    data: PathBuf,
    log: PathBuf,
    _directory: TempDir,
}

impl Server {
    /// Ends the process with SIGKILL and starts it again on the same data and port.
    pub async fn crash_and_restart(&mut self) -> Result<()> {
        self.kill()?;
        let began = Instant::now();
        self.process = self.command.spawn()?;
        self.await_ready(began).await
    }

    fn kill(&mut self) -> std::io::Result<()> {
        self.process.kill()?;
        self.process.wait().map(drop)
    }

    async fn await_ready(&mut self, began: Instant) -> Result<()> {
        while let Err(error) = self.probe().await {
            if let Some(status) = self.process.try_wait()? {
                bail!("{} ended with {status}: {}", self.product, fs::read_to_string(&self.log)?.trim());
            }
            ensure!(began.elapsed() < START_TIMEOUT, "{} did not become ready: {error:#}", self.product);
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        self.startup = began.elapsed();
        Ok(())
    }

    /// The peers are ready once they listen; ebbdb has a health check.
    async fn probe(&self) -> Result<()> {
        let mut connection = Connection::open(self.address, Protocol::Http).await?;
        if self.product == Product::Ebbdb {
            let reply = connection.exchange(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n").await?;
            ensure!(reply.succeeded, "the health check fails");
        }
        Ok(())
    }

    pub fn resident_bytes(&self) -> Result<u64> {
        self.memory_bytes("VmRSS:")
    }

    /// The most that was resident since the latest start.
    pub fn peak_resident_bytes(&self) -> Result<u64> {
        self.memory_bytes("VmHWM:")
    }

    fn memory_bytes(&self, label: &str) -> Result<u64> {
        let status = self.read_proc("status")?;
        let kibibytes = status.split_whitespace().skip_while(|&word| word != label).nth(1);
        Ok(kibibytes.with_context(|| format!("{} is not running", self.product))?.parse::<u64>()? * 1024)
    }

    pub fn cpu_time(&self) -> Result<Duration> {
        let stat = self.read_proc("stat")?;
        // User and system time are the 12th and 13th fields after the name, which may hold spaces.
        let (_, fields) = stat.rsplit_once(')').context("unexpected process statistics")?;
        let ticks: Result<u32, _> = fields.split_whitespace().skip(11).take(2).map(str::parse::<u32>).sum();
        Ok(CPU_TICK * ticks?)
    }

    fn read_proc(&self, file: &str) -> Result<String> {
        let path = format!("/proc/{}/{file}", self.process.id());
        fs::read_to_string(&path).with_context(|| format!("reading {path}, which only Linux has"))
    }

    /// Counts allocated blocks, since a preallocated journal is longer than the room that it takes.
    pub fn disk_bytes(&self) -> u64 {
        // Compaction may delete a file during the walk.
        let files = WalkDir::new(&self.data).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
        files.map(|file| file.blocks() * 512).sum()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Err(error) = self.kill() {
            eprintln!("could not end {} (process {}): {error}", self.product, self.process.id());
        }
    }
}
