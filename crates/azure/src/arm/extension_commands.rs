//! Runs a command as a new script of the machine's CustomScript extension, which holds one at a time.

use std::io::Write;

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use super::{Api, Arm, CommandView, NewCommand, Provisioning, ResourceId, present};
use crate::{Error, Result, scrub, wire};

const EXIT: &str = "touchpaper-exit=";
const END: &str = "TOUCHPAPER_COMMAND_END";
const MOST_SCRIPT_BYTES: usize = 256 << 10;

impl Arm {
    /// `id` is the one that the command would have, below its machine.
    pub(super) async fn begin_by_extension(
        &self,
        id: &ResourceId,
        command: &NewCommand<'_>,
    ) -> Result<()> {
        let Some((extension, found)) = self.script_extension(id).await? else {
            return Err(Error::invalid(
                "The machine has no CustomScript extension to run a script.",
            ));
        };
        let mut packed = GzEncoder::new(Vec::new(), Compression::default());
        let packed = packed
            .write_all(command.as_one_script(number(id)).as_bytes())
            .and_then(|()| packed.finish());
        let script = packed.ok().map(|bytes| BASE64_STANDARD.encode(bytes));
        let script = script.filter(|it| it.len() <= MOST_SCRIPT_BYTES).ok_or_else(|| {
            Error::invalid("The script is larger than the 256 KiB that CustomScript takes.")
        })?;
        let properties = json!({
            "publisher": found["properties"]["publisher"],
            "type": found["properties"]["type"],
            "typeHandlerVersion": found["properties"]["typeHandlerVersion"],
            "autoUpgradeMinorVersion": true,
            "settings": {"timestamp": number(id)},
            "protectedSettings": {"script": script},
        });
        let tags = wire::text_map(&found, "/tags");
        let body = json!({"location": command.region, "tags": tags, "properties": properties});
        self.write(&extension, Api::Compute, &body).await.map(drop)
    }

    /// `None` if the extension has not been given this command, or has had another since.
    pub(super) async fn command_by_extension(
        &self,
        id: &ResourceId,
    ) -> Result<Option<CommandView>> {
        let Some((extension, _)) = self.script_extension(id).await? else { return Ok(None) };
        let url = self.url(&extension, Api::Compute, &[("$expand", "instanceView")])?;
        let found = present(self.read(&url).await)?.map(|reply| reply.body);
        Ok(found
            .filter(|it| it["properties"]["settings"]["timestamp"] == number(id))
            .as_ref()
            .map(|it| read(it, number(id))))
    }

    async fn script_extension(&self, command: &ResourceId) -> Result<Option<(ResourceId, Value)>> {
        let all = command.parent().join("extensions");
        let listed = present(self.list(&all, Api::Compute, None).await)?.unwrap_or_default();
        let is_script = |it: &Value| {
            wire::text(it, "/properties/type")
                .is_some_and(|it| it.eq_ignore_ascii_case("CustomScript"))
        };
        let found = listed.into_iter().find(is_script);
        Ok(found.and_then(|it| Some((all.join(it["name"].as_str()?), it))))
    }
}

impl NewCommand<'_> {
    /// It ends well whatever the command does, because a failed extension marks its machine as
    /// failed. The handler keeps its last script on the disk, so this one deletes itself.
    fn as_one_script(&self, number: u32) -> String {
        let export = |(name, value): &(String, String)| {
            format!("export {name}='{}'\n", value.replace('\'', r"'\''"))
        };
        let (variables, script) = (String::from_iter(self.secrets.iter().map(export)), self.script);
        let seconds = self.timeout.as_secs();
        format!(
            "#!/bin/bash\nrm -f \"$0\"\n{variables}file=$(mktemp)\ncat >\"$file\" <<'{END}'\n{script}\n{END}\n\
             timeout --kill-after 30 {seconds} bash \"$file\"\nstatus=$?\nrm -f \"$file\"\n\
             echo\necho \"{EXIT}$status of {number}\"\n"
        )
    }
}

/// Tells one command from another, in the 32-bit setting whose change makes the handler run.
fn number(id: &ResourceId) -> u32 {
    let hash = digest(&SHA256, id.name().as_bytes());
    hash.as_ref().first_chunk().map_or(0, |bytes| u32::from_be_bytes(*bytes) >> 1)
}

fn read(extension: &Value, number: u32) -> CommandView {
    let statuses = wire::items(extension, "/properties/instanceView/statuses");
    let message = scrub(&String::from_iter(statuses.filter_map(|it| wire::text(it, "/message"))));
    let streams = message.split_once("[stdout]\n").map_or("", |(_, rest)| rest);
    let (output, errors) = streams.split_once("\n[stderr]\n").unwrap_or((streams, ""));
    let ending = output.rsplit_once(&format!("\n{EXIT}"));
    let ending = ending.and_then(|(output, code)| {
        Some((output, code.trim().strip_suffix(&format!(" of {number}"))?.parse().ok()?))
    });
    let (exit_code, output, errors) = match (Provisioning::of(extension), ending) {
        // The status is still that of the script before.
        (Provisioning::UnderWay, _) | (Provisioning::Succeeded, None) => (None, "", ""),
        (Provisioning::Succeeded, Some((output, code))) => (Some(code), output, errors),
        _ => (Some(-1), "", message.as_str()),
    };
    CommandView { exit_code, output: output.to_owned(), errors: errors.to_owned() }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn bash_runs_the_command_with_its_secrets_and_its_ending_is_read_back() {
        let secrets = [("FILE_1".to_owned(), "it's $HOME `id`".to_owned())];
        let script = "echo \"$FILE_1\"\necho trouble >&2\nexit 75";
        let command = NewCommand { region: "", script, secrets: &secrets, timeout: Duration::ZERO };
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("script.sh");
        std::fs::write(&file, command.as_one_script(7)).unwrap();
        let ran = std::process::Command::new("bash").arg(&file).output().unwrap();
        assert!(ran.status.success() && !file.exists());

        let [out, errors] = [ran.stdout, ran.stderr].map(|it| String::from_utf8(it).unwrap());
        let status =
            json!({"message": format!("Enable succeeded: \n[stdout]\n{out}\n[stderr]\n{errors}")});
        let shown = |state| json!({"properties": {"provisioningState": state, "instanceView": {"statuses": [status]}}});
        let view = read(&shown("Succeeded"), 7);
        assert_eq!((view.exit_code, &*view.output), (Some(75), "it's $HOME `id`\n"));
        assert_eq!(view.errors.trim(), "trouble");
        assert_eq!(read(&shown("Succeeded"), 8).exit_code, None);
        assert_eq!(read(&shown("Updating"), 7).exit_code, None);
        assert_eq!(read(&shown("Failed"), 7).exit_code, Some(-1));
    }

    #[test]
    fn a_command_that_hangs_is_ended() {
        let timeout = Duration::from_secs(1);
        let command = NewCommand { region: "", script: "sleep 600", secrets: &[], timeout };
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, command.as_one_script(7)).unwrap();
        let ran = std::process::Command::new("bash").arg(file.path()).output().unwrap();
        assert_eq!(String::from_utf8(ran.stdout).unwrap().trim(), format!("{EXIT}124 of 7"));
    }
}
