//! The tests that read public samples, which lie beside the checkout. Only these can reach them, so
//! the rest of the suite runs from a bare clone.

mod apimodel_installs;
mod apimodels;
mod dcos;
mod install_configs;
mod prices;
mod recorded;
mod schemas;
mod signatures;
mod stack_hub;

use std::path::PathBuf;

/// A file or folder below `../shared`, such as `data/sas-vectors.json`.
fn shared(path: &str) -> PathBuf {
    let path = crate::support::checkout().join("../shared").join(path);
    assert!(
        path.exists(),
        "{} is missing: the tests of samples need `shared` beside the checkout",
        path.display()
    );
    path
}
