//! Servers that the benchmark starts: on a free loopback port, with a fresh directory on disk.
//!
//! Dropping one kills its process and deletes its data.

use std::ffi::OsString;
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
            Self::Ebbdb => command.args(["serve", "--listen", &address.to_string()]).env("EBBDB_DATA", data),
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
        let mut server = self.prepare(product, program)?;
        server.start().await?;
        Ok(server)
    }

    /// A server that has not been started yet.
    pub fn prepare(&self, product: Product, program: &Path) -> Result<Server> {
        let directory = self.directory()?;
        let data = directory.path().join("data");
        fs::create_dir(&data)?;
        let memory = self.memory_mib.filter(|_| product == Product::Ebbdb);
        Ok(Server {
            address: TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?,
            startup: Duration::ZERO,
            data,
            flags: memory.iter().map(|mib| format!("--memory={mib}MiB")).collect(),
            environment: Vec::new(),
            data_limit_bytes: None,
            product,
            program: program.to_owned(),
            process: None,
            log: directory.path().join("log"),
            _directory: directory,
        })
    }

    pub fn directory(&self) -> Result<TempDir> {
        // The system's temporary directory is often in memory, where a sync costs nothing.
        let scratch = match &self.scratch {
            Some(scratch) => scratch.clone(),
            None => env::current_exe()?.with_file_name(""),
        };
        Ok(TempDir::with_prefix_in("bench-", scratch.canonicalize()?)?)
    }
}

/// Changes to its settings take effect at the next start.
pub struct Server {
    pub address: SocketAddr,
    /// How long the latest start took, from spawning the process until it was ready.
    pub startup: Duration,
    pub data: PathBuf,
    pub flags: Vec<String>,
    pub environment: Vec<(&'static str, OsString)>,
    /// The most private writable memory that it may map.
    pub data_limit_bytes: Option<u64>,
    product: Product,
    program: PathBuf,
    process: Option<Child>,
    log: PathBuf,
    _directory: TempDir,
}

pub struct Health {
    pub passes: bool,
    pub text: String,
}

impl Server {
    /// Ends the process with SIGKILL and starts it again on the same data and port.
    pub async fn crash_and_restart(&mut self) -> Result<()> {
        self.kill()?;
        self.start().await
    }

    pub async fn start(&mut self) -> Result<()> {
        let began = Instant::now();
        self.spawn()?;
        while let Err(error) = self.probe().await {
            self.confirm_running()?;
            ensure!(began.elapsed() < START_TIMEOUT, "{} did not become ready: {error:#}", self.product);
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        self.startup = began.elapsed();
        Ok(())
    }

    /// Starts the process without waiting for it to be ready.
    pub fn spawn(&mut self) -> Result<()> {
        ensure!(self.process.is_none(), "{} has been started already", self.product);
        let output = File::create(&self.log)?;
        let mut command = self.command();
        self.product.configure(&mut command, self.address, &self.data);
        if self.flags.iter().any(|flag| flag.starts_with("--store")) {
            command.env_remove("EBBDB_DATA");
        }
        command.args(&self.flags).envs(self.environment.clone()).stdout(output.try_clone()?).stderr(output);
        self.process = Some(command.spawn().with_context(|| format!("starting {}", self.program.display()))?);
        Ok(())
    }

    /// The server's program, with no arguments yet.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        if let Some(bytes) = self.data_limit_bytes {
            command = Command::new("prlimit");
            command.arg(format!("--data={bytes}")).arg(&self.program);
        }
        // A stray setting in the environment would change what is measured.
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"EBBDB_")) {
            command.env_remove(name);
        }
        command.stdin(Stdio::null());
        command
    }

    /// One of ebbdb's commands that calls this server, and no other.
    pub fn remote_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.command();
        command.args(arguments).args(["--endpoint-url", &format!("http://{}", self.address)]);
        command.envs([
            ("AWS_ACCESS_KEY_ID", "any"),
            ("AWS_SECRET_ACCESS_KEY", "any"),
            ("NO_PROXY", "127.0.0.1"),
        ]);
        command
    }

    /// Sends SIGKILL, and waits for the process to end.
    pub fn kill(&mut self) -> std::io::Result<()> {
        let Some(mut process) = self.process.take() else { return Ok(()) };
        process.kill()?;
        process.wait().map(drop)
    }

    #[cfg(feature = "mongodb")]
    pub fn signal(&self, name: &str) -> Result<()> {
        run_tool(Command::new("kill").args(["-s", name, &self.process_id()?.to_string()])).map(drop)
    }

    pub fn confirm_running(&mut self) -> Result<()> {
        match self.process.as_mut().context("the server is stopped")?.try_wait()? {
            Some(status) => bail!("{} ended with {status}: {}", self.product, self.log()?.trim()),
            None => Ok(()),
        }
    }

    /// What it has printed since the latest start.
    pub fn log(&self) -> Result<String> {
        Ok(fs::read_to_string(&self.log)?)
    }

    /// The peers are ready once they listen; ebbdb has a health check.
    async fn probe(&self) -> Result<()> {
        if self.product != Product::Ebbdb {
            return Connection::open(self.address, Protocol::Http).await.map(drop);
        }
        let health = self.health().await?;
        ensure!(health.passes, "the health check fails: {}", health.text);
        Ok(())
    }

    pub async fn health(&self) -> Result<Health> {
        let mut connection = Connection::open(self.address, Protocol::Http).await?;
        let reply = connection.exchange(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n").await?;
        Ok(Health { passes: reply.succeeded, text: String::from_utf8_lossy(reply.body).trim().to_owned() })
    }

    pub fn resident_bytes(&self) -> Result<u64> {
        self.memory_bytes("VmRSS:")
    }

    /// The most that was resident since the latest start.
    pub fn peak_resident_bytes(&self) -> Result<u64> {
        self.memory_bytes("VmHWM:")
    }

    fn memory_bytes(&self, label: &str) -> Result<u64> {
        Ok(self.proc_figure("status", label)? * 1024)
    }

    /// What it has sent towards the disk since the latest start.
    pub fn written_bytes(&self) -> Result<u64> {
        self.proc_figure("io", "write_bytes:")
    }

    fn proc_figure(&self, file: &str, label: &str) -> Result<u64> {
        let text = read_proc(self.process_id()?, file)?;
        let figure = text.split_whitespace().skip_while(|&word| word != label).nth(1);
        Ok(figure.with_context(|| format!("{} is not running", self.product))?.parse()?)
    }

    pub fn cpu_time(&self) -> Result<Duration> {
        cpu_time_of(self.process_id()?)
    }

    fn process_id(&self) -> Result<u32> {
        Ok(self.process.as_ref().context("the server is stopped")?.id())
    }

    pub fn disk_bytes(&self) -> u64 {
        self.allocated_bytes(|_| true)
    }

    pub fn journal_bytes(&self) -> u64 {
        self.allocated_bytes(is_journal)
    }

    /// Counts allocated blocks, since a preallocated journal is longer than the room that it takes.
    fn allocated_bytes(&self, counts: fn(&Path) -> bool) -> u64 {
        // Compaction may delete a file during the walk.
        let files = WalkDir::new(&self.data).into_iter().flatten().filter(|file| counts(file.path()));
        files.filter_map(|file| file.metadata().ok()).map(|file| file.blocks() * 512).sum()
    }
}

fn read_proc(process: u32, file: &str) -> Result<String> {
    let path = format!("/proc/{process}/{file}");
    fs::read_to_string(&path).with_context(|| format!("reading {path}, which only Linux has"))
}

pub fn cpu_time_of(process: u32) -> Result<Duration> {
    let stat = read_proc(process, "stat")?;
    // User and system time are the 12th and 13th fields after the name, which may hold spaces.
    let (_, fields) = stat.rsplit_once(')').context("unexpected process statistics")?;
    let ticks: Result<u32, _> = fields.split_whitespace().skip(11).take(2).map(str::parse::<u32>).sum();
    Ok(CPU_TICK * ticks?)
}

/// Format 1 has the shorter extension.
pub fn is_journal(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "journal" || extension == "jnl")
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Err(error) = self.kill() {
            eprintln!("could not end {}: {error}", self.product);
        }
    }
}

/// Runs a program to its end and returns its output, or fails with what it said.
pub fn run_tool(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("running {name}; is it installed?"))?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "{command:?} ended with {}: {stdout}{stderr}", output.status);
    Ok(stdout.into_owned())
}
