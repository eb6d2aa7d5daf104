//! Which of Azure's clouds a cluster is in, and what that rules out.

use crate::input::Field;
use crate::{Ability, Cloud, CloudName, Failure};

/// From here on, every field of the file knows the cloud. `None` only after reporting a problem.
pub fn read(name: &Field, arm_endpoint: &Field, default: CloudName) -> Option<Cloud> {
    let default = if arm_endpoint.is_set() { CloudName::AzureStackCloud } else { default };
    let cloud = Cloud::of(read_name(name, default)?);
    name.set_cloud(cloud.name);
    if !cloud.is_stamp() {
        if arm_endpoint.is_set() {
            arm_endpoint.problem("is only for Azure Stack Hub", "Remove it.");
        }
        return Some(cloud);
    }
    let advice = "Give the stamp's own, such as `https://management.REGION.DOMAIN`.";
    let stamp = arm_endpoint.clone().required(advice).parse(|text| {
        Cloud::stamp(text).ok_or_else(|| Failure::invalid_value("is not a stamp's address", advice))
    });
    stamp.inspect(|stamp| arm_endpoint.rewrite(stamp.to_string())).or(Some(cloud))
}

fn read_name(field: &Field, default: CloudName) -> Option<CloudName> {
    let Some(text) = field.text() else { return Some(default) };
    if text.eq_ignore_ascii_case("AzureGermanCloud") {
        let advice = "Install in the public, US government or China cloud.";
        field.problem("is the German cloud, which Microsoft has closed", advice);
        return None;
    }
    let name = field.choice(&CloudName::ALL.map(CloudName::as_str))?;
    CloudName::ALL.into_iter().find(|cloud| cloud.as_str() == name)
}

impl Field<'_> {
    /// Refuses the field, if it `is_used` in a cloud without the ability.
    pub fn needs(&self, is_used: bool, ability: Ability, advice: &str) {
        if let Some(refusal) = self.cloud().refusal(ability).filter(|_| is_used) {
            self.problem(refusal, advice);
        }
    }
}
