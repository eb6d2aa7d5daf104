//! The command line's grammar. Scripts depend on it, so flags are only ever added.

use std::process::ExitCode;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser};
use touchpaper_cluster::{Document, Failure};
use touchpaper_operations::{Settings, setting};

use crate::commands::Command;
use crate::exit::Exit;
use crate::show;

pub const KEY_VARIABLE: &str = "TOUCHPAPER_KEY";

const AFTER_HELP: &str = "\
Try it without Azure:  touchpaper up install-config.yaml --sandbox

Local state is kept in TOUCHPAPER_HOME (default: ~/.touchpaper).
Exit status: 0 done, 1 the operation failed, 2 bad input or usage.";

const IDENTITIES: [&str; 5] = ["cli", "secret", "certificate", "workload", "managed"];

#[derive(Parser)]
#[command(name = "touchpaper", version, about, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

impl Cli {
    /// The error is the exit status, after help or a refusal has been shown.
    pub fn of_this_process() -> Result<Self, ExitCode> {
        let mut grammar = Self::command();
        let matches = grammar.try_get_matches_from_mut(std::env::args_os()).map_err(shown)?;
        let cli = Self::from_arg_matches(&matches).map_err(shown)?;
        match empty_flag(&grammar, &matches) {
            Some(flag) => {
                let advice = "Give it one, or leave the flag out. A variable may be unset.";
                let problem = Failure::invalid(format!("--{flag}"), "has an empty value", advice);
                Err(Exit::from(problem).report(cli.common.json))
            }
            None => Ok(cli),
        }
    }
}

fn shown(message: clap::Error) -> ExitCode {
    let written = message.print();
    if message.use_stderr() {
        return ExitCode::from(2);
    }
    show::note_write(written);
    ExitCode::SUCCESS
}

/// An unset variable leaves an empty value, which would drop a `ttl` or widen a `destroy`.
fn empty_flag<'a>(grammar: &'a clap::Command, matches: &ArgMatches) -> Option<&'a str> {
    let is_empty = |flag: &&clap::Arg| {
        let id = flag.get_id().as_str();
        let mut values = matches.try_get_raw(id).ok().flatten().into_iter().flatten();
        values.any(|value| value.to_string_lossy().trim().is_empty())
            && matches.value_source(id) == Some(ValueSource::CommandLine)
    };
    grammar.get_arguments().filter(is_empty).find_map(clap::Arg::get_long).or_else(|| {
        let (name, matches) = matches.subcommand()?;
        empty_flag(grammar.find_subcommand(name)?, matches)
    })
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// Use simulated Azure: nothing is billed, and nothing leaves this machine
    #[arg(long, global = true)]
    pub sandbox: bool,
    /// Run the sandbox's clock N times as fast as real time [default: skip every wait]
    #[arg(long, global = true, value_name = "N", value_parser = speed)]
    pub speed: Option<f64>,
    /// A function app, or a running host or sandbox [env: TOUCHPAPER_SERVER]
    #[arg(long, global = true, value_name = "URL")]
    pub server: Option<String>,
    /// The server's key. Use the variable: other users can read a command line
    #[arg(long, global = true, env = KEY_VARIABLE, hide_env_values = true)]
    pub key: Option<String>,
    /// Sign in to the server with an Entra token for this application id URI
    #[arg(long, global = true, value_name = "URI", env = "TOUCHPAPER_AUDIENCE")]
    pub audience: Option<String>,
    /// How this machine signs in to Azure [env: TOUCHPAPER_IDENTITY]
    #[arg(long, global = true, value_name = "KIND", value_parser = IDENTITIES)]
    pub identity: Option<String>,
    /// The cloud that the command's file names.
    #[arg(skip)]
    cloud: Option<String>,
    /// Print one JSON document
    #[arg(long, global = true)]
    pub json: bool,
}

impl Common {
    /// Whether this machine calls real Azure itself.
    pub fn is_laptop(&self) -> bool {
        !self.sandbox && self.server().is_none()
    }

    pub fn for_file(&self, document: &Document) -> Self {
        // A stamp says where credentials are sent, so a file may name only a simulated one.
        let cloud = Some(document.cluster.home()).filter(|it| !it.is_stamp() || self.sandbox);
        Self { cloud: cloud.map(|it| it.to_string()), ..self.clone() }
    }

    /// The environment, with what the flags and the file add.
    pub fn settings(&self) -> Settings {
        let mut settings = Settings::from_environment();
        if let Some(identity) = &self.identity {
            settings.insert(setting::IDENTITY, identity);
        }
        if let Some(cloud) = self.cloud.as_ref().filter(|_| settings.get(setting::CLOUD).is_none())
        {
            settings.insert(setting::CLOUD, cloud);
        }
        settings
    }

    /// `--sandbox` outranks the environment, which may well name a real server.
    pub fn server(&self) -> Option<String> {
        let from_environment =
            std::env::var("TOUCHPAPER_SERVER").ok().filter(|url| !self.sandbox && !url.is_empty());
        self.server.clone().or(from_environment)
    }
}

fn speed(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|speed: &f64| speed.is_finite() && *speed >= 1.0)
        .ok_or("give a number, 1 or more")
}
