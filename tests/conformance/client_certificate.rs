//! A principal's certificate is read in each form that Python's `cryptography` writes.

use serde_json::{Value, json};
use touchpaper::simulated;
use touchpaper_cluster::kubernetes::secret;
use touchpaper_cluster::{Document, Failure, Overrides};

use crate::support::{checkout, python, run};

const CLIENT_ID: &str = "5a4db0c5-0000-4000-8000-000000000007";

fn read(file: &Value) -> Result<Document, Vec<Failure>> {
    simulated::read(file.to_string().as_bytes(), &Overrides::default())
}

fn cluster_file(certificate: &Value) -> Value {
    json!({
        "apiVersion": "touchpaper/v1", "distribution": "kubernetes", "name": "demo",
        "region": "centralus", "pools": [{"name": "web"}],
        "identity": {"clientId": CLIENT_ID, "clientCertificate": certificate},
    })
}

fn apimodel(certificate: &Value) -> Value {
    let machines = json!({"name": "web", "count": 1, "vmSize": "Standard_DS3_v2"});
    json!({"apiVersion": "vlabs", "location": "local", "properties": {
        "customCloudProfile": {
            "portalURL": "https://portal.local.azurestack.external/",
            "identitySystem": "adfs", "authenticationMethod": "client_certificate",
        },
        "masterProfile": {"count": 1, "dnsPrefix": "demo", "vmSize": "Standard_DS3_v2"},
        "agentPoolProfiles": [machines],
        "servicePrincipalProfile": {"clientId": CLIENT_ID, "secret": certificate},
    }})
}

#[test]
fn each_form_gives_the_certificate_and_its_key_and_an_unusable_one_is_refused_by_its_cause() {
    let made = run(python().arg(checkout().join("tests/conformance/client_certificates.py")));
    let made: Value = serde_json::from_str(&made.assert_succeeded().stdout).unwrap();
    let (forms, unusable) =
        (made["forms"].as_array().unwrap(), made["unusable"].as_array().unwrap());
    assert_eq!((forms.len(), unusable.len()), (6, 8));
    for file in forms.iter().flat_map(|form| [cluster_file(form), apimodel(form)]) {
        let document = read(&file).unwrap();
        let pem = document.secrets.get(secret::CLIENT_SECRET).unwrap();
        let key = pem.strip_prefix(made["certificate"].as_str().unwrap()).unwrap();
        rcgen::KeyPair::from_pem(key).unwrap();
        assert_eq!(
            read(&document.to_json()).unwrap().secrets.get(secret::CLIENT_SECRET),
            Some(pem)
        );
    }
    for case in unusable {
        let problems = read(&cluster_file(&case[1])).map(drop).unwrap_err();
        let said = format!("{problems:?}");
        assert!(problems.len() == 1 && said.contains(case[0].as_str().unwrap()), "{said}");
        assert!(!said.contains("MII") && !said.contains("a~client"), "{said}");
    }

    let (mut both, mut autoscaled) = (cluster_file(&forms[0]), cluster_file(&forms[0]));
    both["identity"]["clientSecret"] = "a-secret".into();
    autoscaled["pools"][0]["autoscale"] = json!({"min": 1, "max": 2});
    for (file, place) in [(both, "identity.clientSecret"), (autoscaled, "pools[0].autoscale")] {
        assert_eq!(read(&file).map(drop).unwrap_err()[0].target(), place);
    }
}
