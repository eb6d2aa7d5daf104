//! One real `touchpaper sandbox` process: what many installs make it write, and how long its fleet
//! page, a claim and a year take.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use touchpaper_operations::API_PREFIX;

use crate::cold_start::peak_mebibytes;
use crate::row;
use crate::support::example;

/// One holds at most 980 resource groups.
const SUBSCRIPTIONS: usize = 5;
const LOOK: Duration = Duration::from_secs(2);

struct Running {
    process: Child,
    address: Value,
    client: reqwest::Client,
    _home: TempDir,
}

impl Running {
    fn start() -> Self {
        // The system's temporary folder may be in memory, where writes are not counted.
        let home = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut process = Command::new(env!("CARGO_BIN_EXE_touchpaper"))
            .args(["sandbox", "--port", "0", "--json"])
            .env_clear()
            .env("TOUCHPAPER_HOME", home.path())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let first = BufReader::new(process.stdout.as_mut().unwrap()).lines().next();
        let address = serde_json::from_str(&first.unwrap().unwrap()).unwrap();
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        Self { process, address, client, _home: home }
    }

    async fn call(&self, method: Method, path: &str, body: String) -> Value {
        let [url, key] = ["url", "key"].map(|field| self.address[field].as_str().unwrap());
        let request = self.client.request(method, format!("{url}{API_PREFIX}{path}"));
        let reply = request.header("x-functions-key", key).body(body).send().await.unwrap();
        let (status, body) = (reply.status(), reply.json::<Value>().await.unwrap());
        assert!(status.is_success(), "{path}: {body:#}");
        body
    }

    async fn submit(&self, index: usize) {
        let file = json!({
            "apiVersion": "touchpaper/v1",
            "distribution": "kubernetes",
            "subscription": format!("00000000-0000-4000-8000-{:012}", index % SUBSCRIPTIONS + 1),
            "region": "centralus",
            "controlPlane": {"count": 1},
            "pools": [{"name": "p", "count": 1}],
            "tags": {"team": format!("team{}", index % 20), "purpose": "benchmark"},
        });
        self.call(Method::PUT, &format!("/clusters/small{index}"), file.to_string()).await;
    }

    /// The milliseconds that each of these views of the fleet page takes, five times over.
    async fn page_times(&self, clusters: usize) -> Vec<f64> {
        let mut times = Vec::new();
        for query in ["", "&sort=-spent&page=5", "&q=team7+kubernetes", "&show=attention"].repeat(5)
        {
            let (address, started) = (self.address["page"].as_str().unwrap(), Instant::now());
            let page =
                self.client.get(format!("{address}{query}")).send().await.unwrap().text().await;
            times.push(started.elapsed().as_secs_f64() * 1e3);
            assert!(page.unwrap().contains(&format!(">{clusters}</dd>")));
        }
        times
    }

    /// Waits until the install has ended, and tells whether it succeeded.
    async fn is_ready(&self, name: &str) -> bool {
        loop {
            let cluster = self.call(Method::GET, &format!("/clusters/{name}"), String::new()).await;
            match cluster["state"].as_str().unwrap() {
                "ready" => return true,
                "failed" => {
                    eprintln!("{name}: {}", cluster["error"]);
                    return false;
                }
                _ => tokio::time::sleep(LOOK).await,
            }
        }
    }

    /// User and system time, which Linux reports in hundredths of a second.
    fn cpu_seconds(&self) -> f64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.process.id())).unwrap();
        let after_name = stat.rsplit_once(')').unwrap().1.split_whitespace();
        after_name.skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
    }

    /// What the kernel has counted as bound for the disk.
    fn written_megabytes(&self) -> f64 {
        let counters = std::fs::read_to_string(format!("/proc/{}/io", self.process.id())).unwrap();
        let bytes = counters.lines().find_map(|line| line.strip_prefix("write_bytes: ")).unwrap();
        bytes.parse::<f64>().unwrap() / 1e6
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.process.kill());
        drop(self.process.wait());
    }
}

/// How many became ready, the megabytes written, and both in words with the rest.
async fn install(count: usize) -> (usize, f64, String) {
    let (sandbox, started) = (Running::start(), Instant::now());
    for index in 0..count {
        sandbox.submit(index).await;
    }
    let mut ready = 0;
    for index in 0..count {
        ready += usize::from(sandbox.is_ready(&format!("small{index}")).await);
    }
    let (written, peak) = (sandbox.written_megabytes(), peak_mebibytes(sandbox.process.id()));
    let (seconds, cpu) = (started.elapsed().as_secs(), sandbox.cpu_seconds());
    let times = sandbox.page_times(count).await;
    let slowest = times.iter().copied().fold(0.0, f64::max);
    row(
        &format!(
            "The fleet page with {count} clusters on a running sandbox, 20 times in four views"
        ),
        format!("{:.0} ms of real time; {slowest:.0} ms at most", crate::median(times)),
        String::new(),
        "300 ms",
        Some(slowest < 300.0),
    );
    (
        ready,
        written,
        format!(
            "{ready} ready in {seconds} s, {cpu:.0} s of CPU, {written:.0} MB written, {peak:.0} MiB"
        ),
    )
}

pub async fn installs() {
    let (ready, hundred, of_hundred) = install(100).await;
    let measure = |count| format!("{count} installs of two machines on one `touchpaper sandbox`");
    let holds = ready == 100 && hundred > 0.0 && hundred < 1000.0;
    row(&measure("100"), of_hundred.clone(), String::new(), "All ready; under 1 GB", Some(holds));
    let (ready, thousand, of_thousand) = install(1000).await;
    let holds = ready == 1000 && thousand <= hundred * 12.0;
    let beside = format!("100: {of_hundred}");
    row(&measure("1,000"), of_thousand, beside, "All ready; 12 times the writes", Some(holds));
}

pub async fn year() {
    let sandbox = Running::start();
    sandbox.call(Method::PUT, "/clusters/demo", example("kubernetes/cluster.yaml")).await;
    assert!(sandbox.is_ready("demo").await);
    let (started, cpu_before) = (Instant::now(), sandbox.cpu_seconds());
    let mut request = json!({"duration": "1096d"});
    loop {
        let reply = sandbox.call(Method::POST, "/sandbox/advance", request.to_string()).await;
        if reply["done"] == true {
            break;
        }
        request = json!({"until": reply["until"]});
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let (seconds, cpu) = (started.elapsed().as_secs_f64(), sandbox.cpu_seconds() - cpu_before);
    let cluster = sandbox.call(Method::GET, "/clusters/demo", String::new()).await;
    assert!(cluster["health"] == "healthy" && cluster["conditions"] == json!([]), "{cluster:#}");
    row(
        "`sandbox advance` of three years, after which its one Kubernetes cluster is healthy",
        format!("{seconds:.0} s of real time, {cpu:.0} s of CPU"),
        String::new(),
        "180 s a year",
        Some(seconds <= 3.0 * 180.0),
    );
}

/// The pool refills meanwhile, as it would.
pub async fn claims() {
    let (sandbox, home) = (Running::start(), TempDir::new().unwrap());
    let touchpaper = |line: &str| {
        let [url, key] = ["url", "key"].map(|field| sandbox.address[field].as_str().unwrap());
        let mut command = Command::new(env!("CARGO_BIN_EXE_touchpaper"));
        command.args(line.split(' ')).env_clear().current_dir(env!("CARGO_MANIFEST_DIR"));
        command
            .env("TOUCHPAPER_HOME", home.path())
            .envs([("TOUCHPAPER_SERVER", url), ("TOUCHPAPER_KEY", key)]);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    touchpaper("apply examples/pools/ci.yaml --set size=10 --set maxSize=20 --set schedule=");
    let seconds = Vec::from_iter((0..10).map(|index| {
        let started = Instant::now();
        let cluster: Value =
            serde_json::from_str(&touchpaper(&format!("claim ci --id {index} --json"))).unwrap();
        assert!(
            touchpaper(&format!("kubeconfig {}", cluster["name"].as_str().unwrap()))
                .contains("client-key-data")
        );
        started.elapsed().as_secs_f64()
    }));
    let slowest = seconds.iter().copied().fold(0.0, f64::max);
    row(
        "From `claim` to a kubeconfig, ten times from a pool of 10 on a running sandbox",
        format!("{:.2} s of real time; {slowest:.2} s at most", crate::median(seconds)),
        String::new(),
        "2 s",
        Some(slowest < 2.0),
    );
}
