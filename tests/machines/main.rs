//! The real binary installs Kubernetes on real guests, behind the sandbox's ARM.
//! `tests/machines/run` makes their images and gives this a network of its own.
#![cfg(test)]

mod apply;
mod authority;
mod cloud;
mod faults;
mod guests;
mod life;
mod machine;
mod network;
mod programs;
mod proxy;
mod qemu;
mod services;
mod stamp;
mod tls;
mod upkeep;
mod user;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// Prints a line with the minutes and seconds since the first.
fn say(line: &str) {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let seconds = START.elapsed().as_secs();
    eprintln!("{:3}:{:02} {line}", seconds / 60, seconds % 60);
}

fn wait_for<T>(limit: Duration, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match look() {
            None if start.elapsed() < limit => std::thread::sleep(Duration::from_secs(2)),
            found => return found,
        }
    }
}
