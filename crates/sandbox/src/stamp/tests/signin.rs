use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RSA_PSS_SHA256, RsaKeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use serde_json::{Value, json};

use super::{ARM, Answer, Tenant, with};
use crate::guests::client::{Client, Credential};
use crate::wire::Json;
use crate::{Existing, Stamp};

const ADFS: &str = "https://adfs.stack.example.com/adfs";
const PUBLIC_ARM: &str = "https://management.azure.com";

impl Tenant {
    fn fetch(&self, url: &str) -> Answer {
        self.send("GET", url, &[], String::new())
    }

    fn discover(&self, version: &str) -> Answer {
        self.fetch(&format!("{ARM}/metadata/endpoints?api-version={version}"))
    }

    fn audience(&self) -> String {
        self.discover("1.0").ok().text("/authentication/audiences/0").to_owned()
    }

    fn ask_for_token(&self, url: &str, fields: &[(&str, &str)]) -> Answer {
        let form = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "client_credentials")
            .append_pair("client_id", &self.account.app.client_id)
            .extend_pairs(fields)
            .finish();
        self.send("POST", url, &[], form)
    }

    fn sign_in(&self, url: &str, target: (&str, &str)) -> Answer {
        self.ask_for_token(url, &[("client_secret", &self.account.app.client_secret), target])
    }

    fn list_with(&self, origin: &str, granted: &Value) -> Answer {
        let url = format!("{origin}/subscriptions?api-version=2016-06-01");
        self.send_with(granted.text("/access_token"), "GET", &url, &Value::Null)
    }
}

#[test]
fn discovery_needs_no_token_and_has_two_forms() {
    let tenant = Tenant::new(true);
    let object = tenant.discover("2015-01-01").ok();
    assert_eq!(object.text("/authentication/loginEndpoint"), ADFS);
    assert!(!tenant.audience().contains("example.com"));
    let array = tenant.discover("2019-05-01").ok();
    assert_eq!(array[0]["authentication"], object["authentication"]);
    assert_eq!(array.text("/0/suffixes/storage"), "stack.example.com");
    tenant.discover("2022-09-01").refused("InvalidApiVersionParameter");
}

#[test]
fn entra_gives_tokens_that_work_only_in_the_cloud_they_are_for() {
    let tenant = Tenant::new(false);
    let login = tenant.discover("1.0").ok().text("/authentication/loginEndpoint").to_owned();
    let (base, audience) =
        (format!("{login}{}/oauth2", tenant.account.tenant_id), tenant.audience());
    let scoped = |it: &str| {
        tenant.sign_in(&format!("{base}/v2.0/token"), ("scope", &format!("{it}/.default")))
    };
    for granted in
        [scoped(&audience), tenant.sign_in(&format!("{base}/token"), ("resource", &audience))]
    {
        let granted = granted.ok();
        assert!(!tenant.list_with(ARM, &granted).ok().has("/value/0/tenantId"));
        tenant.list_with(PUBLIC_ARM, &granted).refused("InvalidAuthenticationTokenAudience");
    }
    tenant.list_with(ARM, &scoped(PUBLIC_ARM).ok()).refused("InvalidAuthenticationTokenAudience");
    scoped(ARM).refused("invalid_resource");
    assert!(tenant.sandbox.handle(http::Request::get(ADFS).body("".into()).unwrap()).is_err());
}

#[test]
fn adfs_takes_both_dialects_and_names_a_principal_by_its_sid() {
    let tenant = Tenant::new(true);
    let configuration = tenant.fetch(&format!("{ADFS}/.well-known/openid-configuration")).ok();
    let (url, audience) = (configuration.text("/token_endpoint"), tenant.audience());
    for target in [("resource", audience.as_str()), ("scope", &format!("{audience}/.default"))] {
        let granted = tenant.sign_in(url, target).ok();
        assert_eq!(tenant.list_with(ARM, &granted).ok().items("/value").len(), 1);
        let claims = BASE64.decode(granted.text("/access_token").split('.').nth(1).unwrap());
        let claims: Value = serde_json::from_slice(&claims.unwrap()).unwrap();
        assert!(claims.text("/oid").starts_with("S-1-5-21-") && !claims.has("/tid"));
        assert!(claims.text("/iss").ends_with(&format!("/{}/", tenant.account.tenant_id)));
    }
    tenant.sign_in(url, ("resource", PUBLIC_ARM)).refused("invalid_resource");
    tenant.ask_for_token(url, &[("client_secret", "wrong")]).refused("invalid_client");
    let lost = tenant.sign_in(&format!("{ADFS}/oauth2/v2.0/token"), ("resource", &audience));
    assert_eq!((lost.status, lost.body), (404, Value::Null));
    let entra = format!("https://login.microsoftonline.com/{}", tenant.account.tenant_id);
    let scope = format!("{audience}/.default");
    tenant.sign_in(&format!("{entra}/oauth2/v2.0/token"), ("scope", &scope)).refused("500011");
}

#[test]
fn adfs_takes_only_an_rs256_assertion_for_its_own_token_url() {
    let (tenant, url) = (Tenant::new(true), format!("{ADFS}/oauth2/token"));
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap();
    let certificate = rcgen::CertificateParams::default().self_signed(&key).unwrap();
    let key = RsaKeyPair::from_pkcs8(&key.serialize_der()).unwrap();
    let (client, thumbprint) =
        (&tenant.account.app.client_id, digest(&SHA1_FOR_LEGACY_USE_ONLY, certificate.der()));
    let good = json!([
        {"typ": "JWT", "alg": "RS256", "x5t": BASE64.encode(thumbprint)},
        {"aud": url, "iss": client, "sub": client, "jti": "1", "exp": tenant.now().unix_timestamp() + 600},
    ]);
    let present = |parts: &Value| {
        let signed = [0, 1].map(|part| BASE64.encode(parts[part].to_string())).join(".");
        let padding = if parts[0]["alg"] == "PS256" { &RSA_PSS_SHA256 } else { &RSA_PKCS1_SHA256 };
        let (random, mut signature) = (aws_lc_rs::rand::SystemRandom::new(), vec![0; 256]);
        key.sign(padding, &random, signed.as_bytes(), &mut signature).unwrap();
        tenant.ask_for_token(
            &url,
            &[
                ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
                ("client_assertion", &format!("{signed}.{}", BASE64.encode(signature))),
                ("resource", &tenant.audience()),
            ],
        )
    };
    present(&good).refused("not registered");
    tenant.sandbox.provide_certificate(client, &certificate.pem());
    tenant.list_with(ARM, &present(&good).ok()).ok();
    present(&with(&good, "/0/alg", json!("PS256"))).refused("algorithm");
    present(&with(&good, "/1/aud", json!(ADFS))).refused("audience");
    present(&with(&good, "/1/exp", json!(1))).refused("time range");
}

#[test]
fn a_guest_signs_in_at_the_stamp_and_calls_no_public_host() {
    let tenant = Tenant::new(true);
    let read = |tenant_id: &str, secret: &str| {
        let client_id = tenant.account.app.client_id.clone();
        let credential = Credential {
            tenant_id: tenant_id.into(),
            client_id,
            secret: secret.into(),
            is_certificate: false,
        };
        tenant.sandbox.change(|world| {
            let path = format!("{}/providers/Microsoft.Compute", tenant.subscription);
            Ok::<_, String>(Client::sign_in(world, "local", &credential)?.get(world, &path)?)
        })
    };
    let secret = &tenant.account.app.client_secret;
    read("adfs", secret).unwrap();
    assert!(read(&tenant.account.tenant_id, secret).unwrap_err().contains("404"));
    assert!(read("adfs", "").is_err());
    let called = Vec::from_iter(tenant.sandbox.hosts_called());
    assert_eq!(called, ["adfs.stack.example.com", "management.stack.example.com"]);
}

#[test]
fn a_stamp_is_saved_and_its_host_names_one_stamp() {
    let folder = tempfile::tempdir().unwrap();
    let first = Tenant::open(true, Some(folder.path().into()));
    first.sandbox.provide_stamp(Stamp {
        region: "west".into(),
        adfs: false,
        ..first.stamp.clone()
    });
    first.sandbox.provide_stamp(first.stamp.clone());
    let subscription = first.account.subscription_id.clone();
    first.sandbox.provide(Existing::Group {
        subscription,
        name: "group".into(),
        region: "local".into(),
    });
    drop(first);
    let again = Tenant::open(true, Some(folder.path().into()));
    assert_eq!(again.sandbox.read(|world| world.stamp_of("west").cloned()), None);
    assert_eq!(again.get(&again.group).ok()["location"], "local");
}
