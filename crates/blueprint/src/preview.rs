//! Walks through planned steps without Azure, with placeholders for what only Azure can give.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use touchpaper_cluster::{Failure, Secrets};
use touchpaper_plan::{Access, Applied, Grant, Step, Task};

use crate::batches::Growth;
use crate::json::Lookup;
use crate::{Command, Deployment, Inputs, Orders, Questions, Rendering, UPLOAD_URL};

const NO_ID: &str = "00000000-0000-0000-0000-000000000000";
const SAMPLE_NODE: &str = "first-member";
const PARAMETERS_SCHEMA: &str =
    "https://schema.management.azure.com/schemas/2019-04-01/deploymentParameters.json#";

#[derive(Default)]
pub struct Preview {
    pub boot: Secrets,
    /// By the name of its step, in order.
    pub deployments: Vec<(String, Deployment)>,
    pub notice: Option<String>,
    /// By the name of its step.
    pub grants: Vec<(String, Grant)>,
    /// The ids of the machines that are asked to run a command.
    pub commanded: Vec<String>,
    /// What the first member is told, by the name of its step.
    pub commands: Vec<(String, Command)>,
    /// By the name of the step that resizes the pool.
    pub growth: Vec<(String, Growth)>,
    /// As it is where the walk ends.
    pub applied: Applied,
}

/// Stands in for what preflight learns.
pub fn placeholder_ids() -> Applied {
    Applied {
        tenant_id: NO_ID.into(),
        deployer_id: NO_ID.into(),
        principal_id: Some(NO_ID.into()),
        ..Applied::default()
    }
}

/// The steps of an install, whatever `inputs` holds of what preflight learns.
pub fn install(
    inputs: Inputs<'_>,
    submitted: &Secrets,
    random: &dyn Fn(&mut [u8]),
) -> Result<Preview, Failure> {
    walk(inputs, &crate::plan(Inputs { applied: &Applied::default(), ..inputs }), submitted, random)
}

/// OpenShift's templates come from a bundle, so without one the walk ends before them.
pub fn walk(
    inputs: Inputs<'_>,
    steps: &[Step],
    submitted: &Secrets,
    random: &dyn Fn(&mut [u8]),
) -> Result<Preview, Failure> {
    let (mut applied, mut secrets, mut preview) =
        (inputs.applied.clone(), submitted.clone(), Preview::default());
    for step in steps {
        let known = applied.clone();
        let blueprint = crate::of(Inputs { applied: &known, ..inputs });
        blueprint.note(&step.task, true, &mut applied);
        let name = step.name.clone();
        match &step.task {
            Task::Render(render) => match blueprint.rendering(*render, &secrets, random)? {
                Rendering::Ready(rendered) => {
                    applied.rendered = Some(rendered.summary);
                    secrets.merge(rendered.boot.clone());
                    preview.boot.merge(rendered.boot);
                    preview.notice = rendered.notice;
                }
                Rendering::Upload { blob, .. } => {
                    let endpoint = inputs.cluster.home().blob_endpoint(&blob.account);
                    secrets.insert(
                        UPLOAD_URL,
                        format!("{endpoint}/{}/{}?sig=placeholder", blob.container, blob.name),
                    );
                }
                Rendering::StartInstaller { .. } | Rendering::CollectInstaller { .. } => break,
            },
            Task::Deploy(deploy) if deploy.waits => {
                let Some(deployment) = blueprint.deployment(deploy, &secrets)? else {
                    continue;
                };
                let outputs = deployment.template.at("/outputs").as_object().into_iter().flatten();
                applied.outputs.extend(
                    outputs.map(|(name, output)| {
                        (name.to_lowercase(), placeholder(output).to_owned())
                    }),
                );
                preview.deployments.push((name, deployment));
            }
            Task::Grant(roles) => {
                let grants = blueprint.grants(*roles)?;
                preview.grants.extend(grants.into_iter().map(|it| (name.clone(), it)));
            }
            Task::Run(script) => {
                let (members, access) = (&[SAMPLE_NODE.to_owned()], &Access::default());
                let orders = Orders { members, node: SAMPLE_NODE, secrets: &secrets, access };
                preview.commands.push((name, blueprint.command(script, orders)?));
            }
            Task::Resize { pool } => {
                preview.growth.extend(blueprint.growth(pool, &secrets)?.map(|it| (name, it)));
            }
            Task::Check(probe) => {
                // Only a question to an API needs the admin's credentials.
                let check = blueprint.check(probe, &Secrets::default());
                if let Ok(Questions::Command { machine_ids, .. }) = check {
                    preview.commanded.extend(machine_ids.into_iter().next());
                }
            }
            _ => {}
        }
    }
    Ok(Preview { applied, ..preview })
}

/// A value of the kind that the output's expression reads.
fn placeholder(output: &Value) -> &'static str {
    let expression = output.text("/value").to_lowercase();
    let property = expression.rsplit('.').next().unwrap_or_default();
    match property {
        _ if property.contains("ipaddress") => "192.0.2.1",
        _ if property.contains("fqdn") => "placeholder.invalid",
        _ if property.contains("uri") => "https://placeholder.invalid/keys/placeholder/0",
        _ => NO_ID,
    }
}

impl Preview {
    /// Boot files, each machine's custom data, each template and each command, by relative path.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let mut files: BTreeMap<_, _> =
            self.boot.under("").map(|(path, text)| (path.to_owned(), text.into())).collect();
        for (name, deployment) in &self.deployments {
            let parameters = json!({"$schema": PARAMETERS_SCHEMA, "contentVersion": "1.0.0.0", "parameters": deployment.parameters});
            files.insert(
                format!("templates/{name}.json"),
                format!("{:#}\n", deployment.template).into(),
            );
            files.insert(
                format!("templates/{name}.parameters.json"),
                format!("{parameters:#}\n").into(),
            );
            for resource in deployment.template.items("/resources") {
                let path = format!("custom-data/{}", resource.text("/name"));
                files
                    .extend(custom_data(resource, &deployment.parameters).map(|data| (path, data)));
            }
        }
        for (name, Command { script, secrets, .. }) in &self.commands {
            files.insert(format!("commands/{name}.sh"), script.clone().into());
            let parameters = Value::from_iter(secrets.iter().cloned());
            files.insert(
                format!("commands/{name}.parameters.json"),
                format!("{parameters:#}\n").into(),
            );
        }
        files
    }
}

fn custom_data(resource: &Value, parameters: &Value) -> Option<Vec<u8>> {
    let of_set = || resource.filled("/properties/virtualMachineProfile/osProfile/customData");
    let field = resource.filled("/properties/osProfile/customData").or_else(of_set)?;
    let parameter = field.strip_prefix("[parameters('").and_then(|rest| rest.strip_suffix("')]"));
    BASE64_STANDARD.decode(parameter.map_or(field, |name| parameters[name].text("/value"))).ok()
}
