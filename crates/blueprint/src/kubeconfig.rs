//! An admin kubeconfig with one cluster, one user and embedded certificates.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::json::{Lookup, from_yaml};

const AUTHORITY: &str = "/clusters/0/cluster/certificate-authority-data";
const USER_KEYS: [&str; 2] = ["client-certificate-data", "client-key-data"];

pub(crate) struct Kubeconfig {
    document: Value,
    pub ca_pem: String,
    pub certificate_pem: String,
    pub key_pem: String,
}

impl Kubeconfig {
    /// Gives no reason for failing, because a parser's message would quote the key.
    pub fn parse(text: &str) -> Option<Self> {
        let document = from_yaml(text)?;
        let mut users =
            document.items("/users").iter().filter_map(|user| user.at("/user").as_object());
        // Others will load this file, and `exec`, `auth-provider` or `tokenFile` would act as them.
        if !users.all(|user| user.keys().all(|key| USER_KEYS.contains(&key.as_str()))) {
            return None;
        }
        Some(Self {
            ca_pem: document.decoded(AUTHORITY)?,
            certificate_pem: document.decoded("/users/0/user/client-certificate-data")?,
            key_pem: document.decoded("/users/0/user/client-key-data")?,
            document,
        })
    }

    pub fn server(&self) -> &str {
        self.document.text("/clusters/0/cluster/server")
    }

    /// The text of a file for the same cluster and another user.
    pub fn with_user(mut self, name: &str, (certificate, key): (String, String)) -> Option<String> {
        let data =
            USER_KEYS.into_iter().zip([certificate, key].map(|it| BASE64_STANDARD.encode(it)));
        self.document["users"] = json!([{"name": name, "user": Value::from_iter(data)}]);
        for context in self.document.get_mut("contexts")?.as_array_mut()? {
            *context.pointer_mut("/context/user")? = name.into();
        }
        let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
        serde_saphyr::to_string_with_options(&self.document, options).ok()
    }

    /// The file's text, with more certificates to trust.
    pub fn trusting(mut self, pem: &str) -> Option<String> {
        if !self.ca_pem.contains(pem.trim()) {
            let both = format!("{}\n{}\n", self.ca_pem.trim_end(), pem.trim());
            *self.document.pointer_mut(AUTHORITY)? = BASE64_STANDARD.encode(both).into();
        }
        serde_saphyr::to_string(&self.document).ok()
    }
}
