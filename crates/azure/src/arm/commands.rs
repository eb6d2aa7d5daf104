//! Managed Run Command: a script that is a resource of its machine, and takes protected parameters.
//! In a cloud without it, the machine's script extension stands in.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Ability, Api, Arm, Provisioning, ResourceId, present};
use crate::{Precondition, Result, scrub, wire};

/// It has no `Debug`, because it holds secrets.
pub struct NewCommand<'a> {
    pub region: &'a str,
    /// Anyone who may read the machine can read this.
    pub script: &'a str,
    /// Variables of the script's environment, which Azure never shows.
    pub secrets: &'a [(String, String)],
    pub timeout: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandView {
    /// `None` until it has ended, and -1 if the script never did. One that a restart has cut short
    /// never ends.
    pub exit_code: Option<i64>,
    /// The last 4 KB of each stream.
    pub output: String,
    pub errors: String,
}

impl Arm {
    /// `id` is below a VM or an instance of a scale set. A name must not be used twice: Linux's
    /// handler may take the second command for one that it has run.
    pub async fn begin_command(&self, id: &ResourceId, command: NewCommand<'_>) -> Result<()> {
        if !self.cloud.has(Ability::RunCommand) {
            return self.begin_by_extension(id, &command).await;
        }
        let named = |(name, value): &(String, String)| json!({"name": name, "value": value});
        let properties = json!({
            "source": {"script": command.script},
            "protectedParameters": Value::from_iter(command.secrets.iter().map(named)),
            "asyncExecution": true,
            "timeoutInSeconds": command.timeout.as_secs(),
        });
        let body = json!({"location": command.region, "properties": properties});
        self.put(id, Api::Compute, &body, Precondition::Always).await.map(drop)
    }

    /// `None` if it is absent.
    pub async fn command(&self, id: &ResourceId) -> Result<Option<CommandView>> {
        if !self.cloud.has(Ability::RunCommand) {
            return self.command_by_extension(id).await;
        }
        let url = self.url(id, Api::Compute, &[("$expand", "instanceView")])?;
        Ok(present(self.read(&url).await)?.map(|reply| read(&reply.body)))
    }
}

fn read(command: &Value) -> CommandView {
    let view = &command["properties"]["instanceView"];
    let text = |name| scrub(&wire::text(view, name).unwrap_or_default());
    // The exit code is 0 while the script runs.
    let code = view["exitCode"].as_i64().filter(|code| *code != 0).unwrap_or(-1);
    let exit_code = match text("/executionState").to_lowercase().as_str() {
        "succeeded" => Some(0),
        "failed" | "timedout" | "canceled" => Some(code),
        "running" => None,
        _ => (Provisioning::of(command) == Provisioning::Failed).then_some(-1),
    };
    let errors = Some(text("/error")).filter(|it| !it.is_empty() || exit_code != Some(-1));
    let errors = errors.unwrap_or_else(|| text("/executionMessage"));
    CommandView { exit_code, output: text("/output"), errors }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_script_that_has_ended_has_an_exit_code() {
        for (provisioning, state, code, wanted) in [
            ("Creating", "Pending", 0, None),
            ("Succeeded", "Running", 0, None),
            ("Failed", "Running", 0, None),
            ("Succeeded", "Succeeded", 0, Some(0)),
            ("Succeeded", "Failed", 75, Some(75)),
            ("Succeeded", "Failed", 0, Some(-1)),
            ("Failed", "Pending", 0, Some(-1)),
        ] {
            let view = json!({"executionState": state, "exitCode": code});
            let command =
                json!({"properties": {"provisioningState": provisioning, "instanceView": view}});
            assert_eq!(read(&command).exit_code, wanted, "{provisioning} {state}");
        }
    }
}
