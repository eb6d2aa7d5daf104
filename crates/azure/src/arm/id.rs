//! A resource's id, kept as segments so that a name can never change the path.

use std::fmt;

/// Also names a collection or an action. Ids are equal whatever their case, as they are in ARM.
#[derive(Clone, Debug)]
pub struct ResourceId(Vec<String>);

impl ResourceId {
    /// From a whole id, such as `/subscriptions/…/resourceGroups/…`.
    pub fn new(id: &str) -> Self {
        Self(id.trim_matches('/').split('/').map(str::to_owned).collect())
    }

    pub fn subscription(subscription: &str) -> Self {
        Self::new("subscriptions").join(subscription)
    }

    pub fn group(subscription: &str, name: &str) -> Self {
        Self::subscription(subscription).child("resourceGroups", name)
    }

    /// A resource in this scope. `kind` is like `Microsoft.Network/dnsZones`.
    pub fn resource(&self, kind: &str, name: &str) -> Self {
        self.collection(kind).join(name)
    }

    /// Every resource of a kind in this scope.
    pub fn collection(&self, kind: &str) -> Self {
        kind.split('/').fold(self.join("providers"), |id, segment| id.join(segment))
    }

    pub fn child(&self, kind: &str, name: &str) -> Self {
        self.join(kind).join(name)
    }

    /// One more segment, such as an action.
    pub fn join(&self, segment: &str) -> Self {
        Self(self.segments().chain([segment]).map(str::to_owned).collect())
    }

    /// What holds a child resource.
    pub fn parent(&self) -> Self {
        Self(self.0.iter().take(self.0.len().saturating_sub(2)).cloned().collect())
    }

    /// Whether this is `scope`, or lies in it.
    pub fn is_within(&self, scope: &Self) -> bool {
        Self(self.0.iter().take(scope.0.len()).cloned().collect()) == *scope
    }

    pub fn name(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    /// Like `Microsoft.Network/virtualNetworks/subnets`. `None` for a group or a subscription.
    pub fn kind(&self) -> Option<String> {
        let mut kind: Option<String> = None;
        for [key, value] in self.0.as_chunks().0 {
            if key.eq_ignore_ascii_case("providers") {
                kind = Some(value.clone());
            } else if let Some(kind) = &mut kind {
                kind.extend(["/", key]);
            }
        }
        kind
    }

    /// Of a resource, a group or a subscription.
    pub fn api(&self) -> crate::Result<crate::Api> {
        let Some(kind) = self.kind() else { return Ok(crate::Api::Resources) };
        crate::Api::of_kind(&kind).ok_or_else(|| {
            crate::Error::invalid(format!("Touchpaper does not manage resources of type {kind}."))
        })
    }

    pub(super) fn segments(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

impl PartialEq for ResourceId {
    fn eq(&self, other: &Self) -> bool {
        self.segments().map(str::to_lowercase).eq(other.segments().map(str::to_lowercase))
    }
}

impl Eq for ResourceId {}

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.segments().try_for_each(|segment| write!(f, "/{segment}"))
    }
}
