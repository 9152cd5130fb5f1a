//! The facts that a rule can lack, and the command that gets each on the user's platform.

use schemars::JsonSchema;
use serde::Serialize;

use crate::engine::Engine;
use crate::facts::{Figure, Place, Sign};
use crate::machine::Platform;
use crate::situation::Situation;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Collect {
    pub command: String,
    pub tells: String,
}

impl Collect {
    /// Whether `commands` runs this one too, as `nvidia-smi; free -m` does `free -m`.
    pub fn is_part_of(&self, commands: &str) -> bool {
        self.command == commands || commands.split("; ").any(|part| part == self.command)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MissingEvidence {
    L4tRelease,
    TtmState,
    DriverLog,
    WholeLog,
    GpuState,
    KillLog,
    HostMemory,
    ContainerState,
    ProcessLimits,
    SharedMemory,
    DriverVersions,
    Growth,
}

impl MissingEvidence {
    /// `None` where no command can be given for it, or the text has its answer.
    pub fn collect(self, situation: &Situation) -> Option<Collect> {
        let platform = situation.platform;
        let (command, tells) = match self {
            Self::TtmState | Self::DriverLog | Self::KillLog | Self::ProcessLimits
                if situation.on_windows() =>
            {
                return None;
            }
            Self::DriverLog if platform == Platform::Apple => return None,
            Self::HostMemory if situation.size(Figure::Available, Place::Host).is_some() => {
                return None;
            }
            Self::L4tRelease => (
                "head -1 /etc/nv_tegra_release",
                "if your L4T release has the bug",
            ),
            Self::TtmState => (
                "grep -H . /sys/module/*ttm/parameters/pages_limit /sys/class/drm/card*/device/mem_info_*_total; \
                 free -m",
                "how much RAM Linux lets the iGPU use",
            ),
            Self::DriverLog => (
                // `-k` shows only this boot, and a fault is often followed by a reboot.
                "sudo journalctl _TRANSPORT=kernel --since yesterday | grep -E 'NVRM|Xid|AER|amdgpu|dxg'",
                "errors from the GPU driver (run it outside any container)",
            ),
            Self::WholeLog => return whole_log(situation),
            Self::GpuState => (
                gpu_monitor(platform),
                "how much VRAM you have, and which programs use it",
            ),
            Self::KillLog if platform == Platform::Apple => (
                "log show --last 1h --predicate 'eventMessage contains \"memorystatus\"'",
                "if macOS killed it because memory ran out",
            ),
            Self::KillLog => (
                "sudo journalctl --since yesterday | grep -iE 'oom|out of memory|killed process'",
                "if Linux killed it because RAM ran out",
            ),
            Self::HostMemory if platform == Platform::Apple => (
                "sysctl hw.memsize iogpu.wired_limit_mb; memory_pressure -Q",
                "your RAM, and how much of it the GPU may use",
            ),
            Self::HostMemory if situation.on_windows() => (
                "systeminfo | findstr Memory",
                "how much RAM and virtual memory you have",
            ),
            Self::HostMemory => (
                "free -m",
                "how much RAM you have, and how much is available",
            ),
            Self::ContainerState if situation.sign(Sign::Kubernetes).is_some() => (
                "kubectl describe pods",
                "the memory limit, the reason for the last exit, and any failed probe",
            ),
            Self::ContainerState if situation.sign(Sign::Slurm).is_some() => (
                "sacct --format JobID,State,ReqMem,MaxRSS,Timelimit,Elapsed",
                "if the job hit its memory limit or its time limit",
            ),
            Self::ContainerState => (
                "docker inspect $(docker ps -lq) | grep -E 'OOMKilled|ExitCode|\"Memory\"|ShmSize'",
                "if the last container hit its memory limit",
            ),
            Self::ProcessLimits => (
                "ulimit -a; sysctl vm.overcommit_memory vm.max_map_count; free -m",
                "the limits on address space",
            ),
            Self::SharedMemory => (
                "df -h /dev/shm",
                "the size of /dev/shm (run it inside the container)",
            ),
            Self::DriverVersions => (
                "nvidia-smi; python3 -m torch.utils.collect_env",
                "the GPU, and the versions of the driver and libraries (in a container, run it outside too)",
            ),
            Self::Growth => (
                growth(situation),
                "the memory in use every ten seconds, so you can see if it grows",
            ),
        };
        Some(Collect {
            command: command.to_owned(),
            tells: tells.to_owned(),
        })
    }
}

fn growth(situation: &Situation) -> &'static str {
    let is_of_vram = situation.gpu_refusal().is_some() && situation.has_shortage_message();
    match situation.platform {
        Platform::Nvidia | Platform::Wsl if is_of_vram => {
            "nvidia-smi --query-gpu=memory.used --format=csv -l 10"
        }
        Platform::Amd if is_of_vram => "watch -n 10 rocm-smi --showmeminfo vram",
        _ if situation.on_windows() => "typeperf \"\\Memory\\Committed Bytes\" -si 10",
        Platform::Apple => "vm_stat 10",
        _ => "free -m -s 10",
    }
}

fn whole_log(situation: &Situation) -> Option<Collect> {
    let is_ollama = situation.engine() == Some(Engine::Ollama);
    let typed = situation
        .launch
        .as_ref()
        .filter(|_| situation.has_command() && !situation.in_a_container());
    let command = match typed
        .and_then(|launch| launch.edit(&[]))
        .filter(|command| !command.contains('\n'))
    {
        _ if situation.shows(Sign::Kubernetes) => return None,
        _ if situation.in_a_container() => "docker logs --tail 300 $(docker ps -lq)".to_owned(),
        _ if is_ollama && situation.platform == Platform::Apple => {
            "tail -n 300 ~/.ollama/logs/server.log".to_owned()
        }
        _ if is_ollama && situation.on_windows() => {
            "type %LOCALAPPDATA%\\Ollama\\server.log".to_owned()
        }
        _ if is_ollama => "journalctl -u ollama --no-pager -n 300".to_owned(),
        Some(command) => format!("{command} 2>&1 | tee run.log"),
        None => return None,
    };
    Some(Collect {
        command,
        tells: "the engine's log, with the first error and the memory sizes before it".to_owned(),
    })
}

pub fn gpu_monitor(platform: Platform) -> &'static str {
    match platform {
        Platform::Jetson | Platform::Spark => "free -m; ps -eo rss,comm --sort -rss | head",
        Platform::Amd | Platform::AmdApu => "rocm-smi --showmeminfo vram gtt --showpids",
        Platform::Apple => "top -l 1 -o mem -n 8 -stats command,mem",
        Platform::Intel => "xpu-smi ps",
        Platform::Nvidia | Platform::Wsl | Platform::Cpu => "nvidia-smi",
    }
}
