//! Role assignments.

use secrecy::SecretString;
use serde_json::{Value, json};

use super::{Ability, Api, Arm, ResourceId};
use crate::{Precondition, Result, wire};

const KIND: &str = "Microsoft.Authorization/roleAssignments";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RoleAssignment {
    pub role_definition_id: String,
    pub principal_id: String,
    /// `ServicePrincipal` makes Azure accept a principal that has not spread yet, but is refused
    /// for a user.
    pub principal_type: Option<String>,
    pub description: Option<String>,
}

impl Arm {
    pub async fn storage_key(&self, account: &ResourceId) -> Result<SecretString> {
        let reply = self.post(&account.join("listKeys"), Api::Storage, None).await?;
        let key = wire::text(&reply.body, "/keys/0/value").map(SecretString::from);
        key.ok_or_else(|| crate::Error::unexpected("The storage account has no key."))
    }

    /// `name` is a GUID.
    pub async fn role_assignment(
        &self,
        scope: &ResourceId,
        name: &str,
    ) -> Result<Option<RoleAssignment>> {
        self.get(&scope.resource(KIND, name), Api::Authorization)
            .await?
            .as_ref()
            .map(read)
            .transpose()
    }

    /// `false` if the same grant exists under another name, which is then not ours to delete.
    pub async fn put_role_assignment(
        &self,
        scope: &ResourceId,
        name: &str,
        assignment: &RoleAssignment,
    ) -> Result<bool> {
        let properties = [
            ("roleDefinitionId", Some(&assignment.role_definition_id)),
            ("principalId", Some(&assignment.principal_id)),
            ("principalType", assignment.principal_type.as_ref()),
            ("description", assignment.description.as_ref()),
        ];
        let properties: Value = properties
            .into_iter()
            .take(if self.cloud.has(Ability::RoleDetails) { 4 } else { 2 })
            .filter_map(|(key, value)| Some((key, value?.as_str())))
            .collect();
        match self
            .write(
                &scope.resource(KIND, name),
                Api::Authorization,
                &json!({"properties": properties}),
            )
            .await
        {
            Err(error) if error.has_code("RoleAssignmentExists") => Ok(false),
            written => written.map(|_| true),
        }
    }

    /// Those of `actions` that the caller's roles do not allow. Conditions are not judged.
    pub async fn denied<'a>(
        &self,
        scope: &ResourceId,
        actions: &[&'a str],
    ) -> Result<Vec<&'a str>> {
        let list = scope.collection("Microsoft.Authorization/permissions");
        let entries = self.list(&list, Api::Authorization, None).await?;
        let lists = |entry: &Value, key: &str, action: &str| {
            let patterns = entry.get(key).and_then(Value::as_array).into_iter().flatten();
            let mut patterns = patterns.filter_map(Value::as_str);
            patterns.any(|pattern| covers(&pattern.to_lowercase(), &action.to_lowercase()))
        };
        let is_allowed = |action| {
            entries
                .iter()
                .any(|it| lists(it, "actions", action) && !lists(it, "notActions", action))
        };
        Ok(actions.iter().copied().filter(|action| !is_allowed(action)).collect())
    }

    /// Succeeds if it is absent.
    pub async fn delete_role_assignment(&self, scope: &ResourceId, name: &str) -> Result<()> {
        self.delete(&scope.resource(KIND, name), Api::Authorization, Precondition::Always)
            .await
            .map(drop)
    }
}

/// Azure allows one `*` in a pattern, which stands for any text. `a/*/b` also covers `a/b`: Managed
/// Identity Operator grants the assigning of an identity in no other way.
fn covers(pattern: &str, action: &str) -> bool {
    pattern.split_once('*').map_or(pattern == action, |(start, end)| {
        action.strip_prefix(start).is_some_and(|rest| {
            rest.ends_with(end) || (start.ends_with('/') && end.strip_prefix('/') == Some(rest))
        })
    })
}

fn read(assignment: &Value) -> Result<RoleAssignment> {
    Ok(RoleAssignment {
        role_definition_id: wire::required(assignment, "/properties/roleDefinitionId")?,
        principal_id: wire::required(assignment, "/properties/principalId")?,
        principal_type: wire::text(assignment, "/properties/principalType"),
        description: wire::text(assignment, "/properties/description"),
    })
}

#[cfg(test)]
mod tests {
    use super::covers;

    #[test]
    fn a_wildcard_between_slashes_may_stand_for_no_segment() {
        let identities = "microsoft.managedidentity/userassignedidentities";
        let operator = format!("{identities}/*/assign/action");
        for (rest, is_covered) in [
            ("assign/action", true),
            ("child/assign/action", true),
            ("unassign/action", false),
            ("write", false),
        ] {
            assert_eq!(covers(&operator, &format!("{identities}/{rest}")), is_covered, "{rest}");
        }
    }
}
