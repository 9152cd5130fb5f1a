//! `whyoom watch`, on a small tree of files that the test changes under it.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Child;

use tempfile::TempDir;

use crate::program::whyoom;
use crate::run::{eventually, signal};

const POD: &str = "sys/fs/cgroup/kubepods/pod1";
const KILL: &str = "3,2,2000000,-;Memory cgroup out of memory: Killed process 42 (vllm\x1b[2J) total-vm:9000kB, anon-rss:8000kB\n";

struct Watched {
    root: TempDir,
    watcher: Child,
    address: String,
}

impl Watched {
    fn start(files: &[(&str, &str)], flags: &[&str]) -> Self {
        let root = TempDir::new().unwrap();
        let meminfo = (
            "proc/meminfo",
            "MemTotal: 8388608 kB\nMemFree: 4194304 kB\nMemAvailable: 4194304 kB\n",
        );
        [meminfo]
            .iter()
            .chain(files)
            .for_each(|(path, text)| write(&root, path, text));
        let [out, errors] =
            ["out", "errors"].map(|name| File::create(root.path().join(name)).unwrap());
        let mut command = whyoom();
        command
            .args([
                "watch",
                "--listen",
                "0",
                "--interval",
                "20ms",
                "--root",
                ".",
            ])
            .args(flags)
            .current_dir(&root);
        let mut watched = Self {
            watcher: command.stdout(out).stderr(errors).spawn().unwrap(),
            root,
            address: String::new(),
        };
        eventually("it serves", || watched.read("errors").contains("/metrics"));
        watched.address = watched
            .read("errors")
            .split_once("http://")
            .unwrap()
            .1
            .replace("/metrics\n", "");
        watched
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.root.path().join(name)).unwrap()
    }

    fn log(&self, records: &str) {
        File::options()
            .append(true)
            .open(self.root.path().join("dev/kmsg"))
            .unwrap()
            .write_all(records.as_bytes())
            .unwrap();
    }

    fn ask(&self, request: &str) -> String {
        let (mut stream, mut answer) = (TcpStream::connect(&self.address).unwrap(), String::new());
        stream
            .write_all(format!("{request}\r\n\r\n").as_bytes())
            .unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }

    fn shows(&self, metric: &str) {
        eventually(metric, || {
            self.ask("GET /metrics HTTP/1.1")
                .contains(&format!("\nwhyoom_{metric}\n"))
        });
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let _ = self.watcher.kill().and_then(|()| self.watcher.wait());
    }
}

/// In one step, so that the watcher never sees half of it.
fn write(root: &TempDir, path: &str, text: &str) {
    let (draft, path) = (root.path().join("draft"), root.path().join(path));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&draft, text)
        .and_then(|()| fs::rename(draft, path))
        .unwrap();
}

#[test]
fn the_machines_size_and_the_version_are_metrics() {
    let watched = Watched::start(&[], &[]);
    watched.shows("capacity_bytes{device=\"host\"} 8589934592");
    watched.shows("limit_bytes{device=\"host\",limit=\"ram\"} 8589934592");
    watched.shows("unread_sensors 0");
    watched.shows(&format!(
        "build_info{{version=\"{}\"}} 1",
        env!("CARGO_PKG_VERSION")
    ));
}

#[test]
fn each_new_kill_and_xid_gets_a_line_and_a_count_and_is_recorded() {
    let mut watched = Watched::start(&[("dev/kmsg", KILL)], &["--record", "rec"]);
    watched.shows("failures_total{cause=\"cgroup-limit\"} 0");
    watched.log(&format!("{KILL}{KILL}6,3,3000000,-;eth0: link up\n"));
    watched
        .log("4,4,4000000,-;NVRM: Xid (PCI:0000:01:00): 79, pid=0, GPU has fallen off the bus.\n");
    watched.shows("failures_total{cause=\"cgroup-limit\"} 2");
    watched.shows("failures_total{cause=\"gpu-fault\"} 1");
    signal("TERM", watched.watcher.id());
    assert!(watched.watcher.wait().unwrap().success());
    let out = watched.read("out");
    assert!(
        out.lines().count() == 3 && out.contains("Killed process 42") && !out.contains('\x1b'),
        "{out}"
    );
    let replay = whyoom()
        .args(["explain", "rec"])
        .current_dir(&watched.root)
        .output()
        .unwrap();
    assert!(
        String::from_utf8(replay.stdout)
            .unwrap()
            .contains("gpu-fault")
    );
}

#[test]
fn without_the_kernels_log_the_counters_tell_a_limit_from_a_full_machine() {
    let (events, limit) = (format!("{POD}/memory.events"), format!("{POD}/memory.max"));
    let watched = Watched::start(
        &[(&events, "oom 3\noom_kill 3\n"), (&limit, "1073741824\n")],
        &[],
    );
    watched.shows("kernel_log_readable 0");
    write(&watched.root, &events, "oom 4\noom_kill 4\n");
    watched.shows("failures_total{cause=\"cgroup-limit\"} 1");
    write(&watched.root, &events, "oom 4\noom_kill 5\n");
    watched.shows("failures_total{cause=\"host-ram-exhausted\"} 1");
    eventually("it is named", || {
        watched
            .read("out")
            .contains("/kubepods/pod1, at its limit of 1.00 GiB")
    });
}

#[test]
fn the_gauges_follow_the_machine_and_node_leaves_out_the_watchers_own_limit() {
    let files = [
        ("proc/self/cgroup", "0::/\n"),
        ("sys/fs/cgroup/memory.max", "1000000\n"),
    ];
    let watched = Watched::start(&files, &[]);
    watched.shows("binding_limit{device=\"host\",limit=\"cgroup\"} 1");
    write(&watched.root, "sys/fs/cgroup/memory.current", "400000\n");
    watched.shows("allocatable_bytes{device=\"host\"} 600000");
    Watched::start(&files, &["--node"]).shows("allocatable_bytes{device=\"host\"} 4294967296");
}

#[test]
fn a_trap_is_told_once_when_it_appears() {
    let watched = Watched::start(
        &[
            ("proc/device-tree/model", "NVIDIA Jetson Orin Nano"),
            ("dev/nvmap", ""),
        ],
        &[],
    );
    write(
        &watched.root,
        "etc/nv_tegra_release",
        "# R36 (release), REVISION: 4.7, GCID: 1, BOARD: generic\n",
    );
    watched.shows("trap{cause=\"jetson-nvmap-regression\"} 1");
    write(
        &watched.root,
        "proc/meminfo",
        "MemTotal: 8388608 kB\nMemFree: 4000000 kB\nMemAvailable: 4000000 kB\n",
    );
    watched.shows("allocatable_bytes{device=\"host\"} 4096000000");
    assert_eq!(
        watched
            .read("out")
            .matches("trap jetson-nvmap-regression")
            .count(),
        1
    );
}

#[test]
fn it_listens_on_loopback_and_a_silent_or_wrong_client_holds_up_no_other() {
    let watched = Watched::start(&[], &[]);
    assert!(watched.address.starts_with("127.0.0.1:"));
    let _silent = TcpStream::connect(&watched.address).unwrap();
    for (request, status) in [
        ("GET /healthz HTTP/1.1", 200),
        ("GET /other HTTP/1.0", 404),
        ("POST /metrics HTTP/1.1", 405),
        ("\x01", 400),
    ] {
        assert!(
            watched
                .ask(request)
                .starts_with(&format!("HTTP/1.1 {status}")),
            "{request}"
        );
    }
    let second = whyoom()
        .args(["watch", "--root", ".", "--listen", &watched.address])
        .current_dir(&watched.root)
        .output()
        .unwrap();
    assert_eq!(second.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&second.stderr).contains("cannot listen on"));
}
