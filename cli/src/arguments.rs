//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use rlburn::Error;
use rlburn::internal::{Settings, parse_count, weights_path};
use rlburn::runners::RunFolder;

use crate::launcher;

/// Deep reinforcement learning on burn. To start: `rlburn train pong`.
#[derive(Debug, Parser)]
#[command(name = "rlburn", version)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// Print the result as one JSON object. Progress always goes to standard error.
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Run alone, even among processes that mpirun or srun started together: for a seed of its own in each.
    #[arg(long, global = true)]
    pub(crate) not_joined: bool,
    /// The script that is this command, if the process is an interpreter's.
    #[arg(skip)]
    pub(crate) script: Option<PathBuf>,
}

impl Arguments {
    /// The file that runs this command.
    pub(crate) fn program(&self) -> rlburn::Result<PathBuf> {
        self.script.clone().map_or_else(std::env::current_exe, Ok).map_err(Error::file("this program".as_ref()))
    }

    /// What a user types to run this command.
    pub(crate) fn typed_name(&self) -> PathBuf {
        self.script.clone().or_else(|| std::env::args_os().next().map(PathBuf::from)).unwrap_or_default()
    }
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Train an agent.
    Train(Train),
    /// Go on with a run from its newest whole checkpoint, or extend it.
    #[command(mut_arg("assignments", |set| set.hide(true)))]
    Resume(Resume),
    /// Score saved weights on fresh episodes.
    #[command(mut_arg("assignments", |set| set.help(help_for_set("eval.step_limit=300"))))]
    Eval(Eval),
    /// Print what saved weights make of some observations.
    #[command(mut_arg("assignments", |set| set.help(help_for_set("model.precision=bf16"))))]
    Predict(Predict),
    /// Write the greedy policy of saved weights as an ONNX model.
    #[command(mut_arg("assignments", |set| set.help(help_for_set("model.activation=tanh"))))]
    Export(Export),
    /// Estimate what saved weights would score, from the logs of another policy.
    #[command(mut_arg("assignments", |set| set.help(help_for_set("fqe.passes=500"))))]
    Ope(Ope),
    /// Train a grid of settings, environments and seeds. Run again, it skips what is finished and resumes the rest.
    Sweep(Sweep),
    /// Write the learning curves and final scores of some runs as one HTML page.
    Report(Report),
    /// Time a fixed workload, through the code that `train` runs.
    Bench(Bench),
    /// Compare a device with the CPU on each kind of network, and then time the workloads on it.
    Check(Check),
    /// List the presets, or print one as TOML.
    Presets {
        /// The preset to print.
        name: Option<String>,
    },
}

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Train {
    /// A preset's name (see `rlburn presets`), or a TOML file of settings.
    #[arg(value_name = "PRESET|FILE.toml")]
    pub(crate) recipe: PathBuf,
    /// The run's folder, which must not hold a run. [default: a new one under runs/]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// The environment, such as cartpole, atari:breakout, gym:LunarLander-v3 or gym:MODULE:ID.
    #[arg(long, value_name = "ID")]
    pub(crate) env: Option<String>,
    /// Environment steps in all. Schedules keep the steps that their settings name.
    #[arg(long, value_name = "N", value_parser = count)]
    pub(crate) steps: Option<i64>,
    /// The root of every random stream.
    #[arg(long, value_name = "N", value_parser = count)]
    pub(crate) seed: Option<i64>,
    #[command(flatten)]
    pub(crate) housekeeping: Housekeeping,
    /// Start from the convolutions of this file or run, with a fresh head.
    #[arg(long, value_name = "FILE", conflicts_with = "load_all")]
    pub(crate) load_conv: Option<String>,
    /// What the keys of those convolutions start with, such as q_net.features_extractor.cnn.
    #[arg(long, value_name = "PREFIX")]
    pub(crate) conv_prefix: Option<String>,
    /// Start from the whole network of this file or run.
    #[arg(long, value_name = "FILE")]
    pub(crate) load_all: Option<String>,
    #[command(flatten)]
    pub(crate) common: Common,
}

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Resume {
    /// The run's folder.
    #[arg(value_name = "DIR")]
    pub(crate) folder: PathBuf,
    /// Environment steps in all, those already taken included. Schedules stay as they are.
    #[arg(long, value_name = "N", value_parser = count)]
    pub(crate) steps: Option<i64>,
    #[command(flatten)]
    pub(crate) housekeeping: Housekeeping,
    #[command(flatten)]
    pub(crate) common: Common,
}

/// Settings that change no result.
#[derive(Debug, Args)]
pub(crate) struct Housekeeping {
    /// The most threads, or Python processes, that step environments at once. 1 is the serial sampler, and 0 means all
    /// threads. For A3C it is the number of workers, which `resume` cannot change.
    #[arg(long, value_name = "N", value_parser = count)]
    pub(crate) workers: Option<i64>,
    /// Steps between two checkpoints. [default: only every 15 minutes]
    #[arg(long, value_name = "STEPS", value_parser = count)]
    pub(crate) checkpoint_every: Option<i64>,
}

impl Housekeeping {
    pub(crate) fn apply(&self, settings: &mut Settings) {
        settings.set_flag("sampler.workers", self.workers, "--workers");
        settings.set_flag("eval.workers", self.workers, "--workers");
        settings.set_flag("run.checkpoint_every", self.checkpoint_every, "--checkpoint-every");
    }
}

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Eval {
    #[command(flatten)]
    pub(crate) weights: ChosenWeights,
    /// The environment. [default: the one that the weights were trained in]
    #[arg(long, value_name = "ID")]
    pub(crate) env: Option<String>,
    /// Episodes to play. [default: 100, or 20 on Atari]
    #[arg(long, value_name = "N", value_parser = count)]
    pub(crate) episodes: Option<i64>,
    /// The probability of a random action. [default: the run's evaluation ε]
    #[arg(long, value_name = "E")]
    pub(crate) epsilon: Option<f64>,
    /// The root of every random stream.
    #[arg(long, value_name = "N", value_parser = count, default_value = "0")]
    pub(crate) seed: i64,
    /// Write every step to this file, in RLlib's format, for `rlburn ope`.
    #[arg(long, value_name = "FILE.json")]
    pub(crate) record: Option<PathBuf>,
    /// Write a video of the first episode to this file.
    #[arg(long, value_name = "FILE.gif")]
    pub(crate) video: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) common: Common,
}

#[derive(Debug, Args)]
pub(crate) struct Export {
    #[command(flatten)]
    pub(crate) weights: ChosenWeights,
    /// The file to write.
    #[arg(long, value_name = "FILE.onnx")]
    pub(crate) out: PathBuf,
    /// The environment whose types and shapes the model is to have. [default: the one that the weights record]
    #[arg(long, value_name = "ID")]
    pub(crate) env: Option<String>,
    #[command(flatten)]
    pub(crate) common: Common,
}

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Ope {
    #[command(flatten)]
    pub(crate) weights: ChosenWeights,
    /// Logged steps in RLlib's JSON lines, as `eval --record` writes them: a file, or a folder of files.
    #[arg(long, value_name = "FILE|DIR")]
    pub(crate) data: PathBuf,
    /// The discount of the returns that are estimated. [default: 0.99]
    #[arg(long, value_name = "G")]
    pub(crate) gamma: Option<f64>,
    /// The probability that the judged policy takes a random action. [default: the run's evaluation ε, or else 0]
    #[arg(long, value_name = "E")]
    pub(crate) epsilon: Option<f64>,
    /// For logs that have only `dones`: an episode of this many steps was cut off, and did not terminate.
    #[arg(long, value_name = "N", value_parser = count)]
    pub(crate) time_limit: Option<i64>,
    /// The root of every random stream.
    #[arg(long, value_name = "N", value_parser = count, default_value = "0")]
    pub(crate) seed: i64,
    #[command(flatten)]
    pub(crate) common: Common,
}

#[derive(Debug, Args)]
pub(crate) struct ChosenWeights {
    /// A run's folder, or a file of weights: ours, an archive of Stable-Baselines3's, a snapshot of rlpyt's, or
    /// another Q-network's state dict.
    #[arg(value_name = "DIR|WEIGHTS")]
    pub(crate) path: PathBuf,
    /// Take the run's best-scoring weights, not its latest.
    #[arg(long)]
    pub(crate) best: bool,
}

impl ChosenWeights {
    /// The file of those weights.
    pub(crate) fn file(&self) -> rlburn::Result<PathBuf> {
        match self.best {
            true if self.path.is_dir() => Ok(RunFolder::best_weights_path(&self.path)),
            true => Err(Error::Invalid("--best needs a run's folder".into())),
            // Any other folder may stand for an archive, which reading it finds out.
            false if !weights_path(&self.path).exists() => Ok(self.path.clone()),
            false => Ok(weights_path(&self.path)),
        }
    }
}

#[derive(Debug, Args)]
pub(crate) struct Predict {
    /// A run's folder, or a file of weights: ours, an archive of Stable-Baselines3's, a snapshot of rlpyt's, or
    /// another Q-network's state dict.
    #[arg(value_name = "DIR|WEIGHTS")]
    pub(crate) weights: PathBuf,
    /// A batch of observations. Images are uint8, as [N, channels, height, width] or with the channels last.
    #[arg(long, value_name = "FILE.npy")]
    pub(crate) obs: PathBuf,
    /// The values, for the batch of observations, of a further part or of `action_mask`. May be given many times.
    #[arg(long = "part", value_name = "NAME=FILE.npy")]
    pub(crate) parts: Vec<String>,
    #[command(flatten)]
    pub(crate) common: Common,
}

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Bench {
    /// update, update-impala, emulate, pong, cartpole, replay, ppo-pong, ppo-cartpole, ppo-gym, sac, a3c, ceer or fqe.
    pub(crate) workload: String,
    /// How long to time it for, after a warm-up.
    #[arg(long, value_name = "S", default_value_t = 10.0)]
    pub(crate) seconds: f64,
    #[command(flatten)]
    pub(crate) common: Common,
}

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Check {
    /// The presets whose networks are compared. [default: all]
    #[arg(value_name = "PRESET")]
    pub(crate) presets: Vec<String>,
    /// How long to time each workload for. 0 leaves them out.
    #[arg(long, value_name = "S", default_value_t = 10.0)]
    pub(crate) seconds: f64,
    #[command(flatten)]
    pub(crate) common: Common,
}

#[derive(Debug, Args)]
pub(crate) struct Sweep {
    /// The grid: `base`, `games` or `envs`, `seeds`, `[set]`, `[grid]` and `[[variants]]`.
    #[arg(value_name = "FILE.toml")]
    pub(crate) file: PathBuf,
    /// The folder that holds its runs.
    #[arg(long, value_name = "DIR")]
    pub(crate) out: PathBuf,
    /// Threads for each run. [default: 1, or 3 on a GPU of Slurm's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Threads for all runs together. [default: the cores available]
    #[arg(long, value_name = "N", conflicts_with = "slurm", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub(crate) cores: Option<u16>,
    /// The devices that the runs are shared out among, as in cuda:0,cuda:1.
    #[arg(long = "device", value_name = "DEVICE", default_value = "cpu", value_delimiter = ',')]
    pub(crate) devices: Vec<String>,
    /// The most runs on one GPU at once.
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) runs_per_gpu: u16,
    /// Check every run's settings, and list the runs or, with --slurm, print the script. Nothing is written.
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Show how each run stands. Nothing is written.
    #[arg(long, conflicts_with = "dry_run")]
    pub(crate) status: bool,
    /// Submit the unfinished runs to Slurm, as a job array.
    #[arg(long)]
    pub(crate) slurm: bool,
    /// Passed on to sbatch, as in `-- --partition=gpu --gpus=1`.
    #[arg(last = true, value_name = "SBATCH OPTION", requires = "slurm")]
    pub(crate) sbatch_options: Vec<String>,
}

impl Sweep {
    pub(crate) fn threads(&self) -> u16 {
        let has_gpu = self.devices.iter().any(|device| launcher::is_gpu(device));
        self.threads.unwrap_or(if self.slurm && has_gpu { launcher::GPU_THREADS } else { 1 })
    }
}

#[derive(Debug, Args)]
pub(crate) struct Report {
    /// Runs of ours or of rlpyt's: their folders, folders that hold them (such as a sweep's), or their progress.csv.
    #[arg(value_name = "DIR", required = true)]
    pub(crate) paths: Vec<PathBuf>,
    /// The page to write.
    #[arg(long, value_name = "FILE.html")]
    pub(crate) out: PathBuf,
    /// Write the table of final scores to this file too.
    #[arg(long, value_name = "FILE.csv")]
    pub(crate) csv: Option<PathBuf>,
    /// Write each figure into this folder too.
    #[arg(long, value_name = "DIR")]
    pub(crate) svg: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub(crate) struct Common {
    #[arg(long = "set", value_name = "TABLE.KEY=VALUE", help = help_for_set("algo.n_step=3"))]
    pub(crate) assignments: Vec<String>,
    /// Where the networks run: cpu, ndarray, cuda or cuda:N.
    #[arg(long, default_value = "cpu")]
    pub(crate) device: String,
    /// Threads for environments and networks together. [default: the cores available]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub(crate) threads: Option<u16>,
}

impl Common {
    /// The settings that `--set` gives.
    pub(crate) fn changes(&self) -> rlburn::Result<Settings> {
        self.after(Settings::default())
    }

    /// The settings that other `flags` give, and then those of `--set`.
    pub(crate) fn after(&self, mut flags: Settings) -> rlburn::Result<Settings> {
        flags.assign(&self.assignments).map(|()| flags)
    }
}

fn help_for_set(example: &str) -> String {
    format!("Change one setting, as in `--set {example}`. May be given many times")
}

/// Reads a count as a settings file would, so that `1e6` and `1_000_000` work.
fn count(text: &str) -> Result<i64, String> {
    parse_count(text).ok_or_else(|| format!("expected a whole number from 0 to {}, such as 50000 or 1e6", i64::MAX))
}
