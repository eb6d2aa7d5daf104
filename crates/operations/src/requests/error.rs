//! Why a request was not carried out.

use http::StatusCode;
use touchpaper_cluster::Failure;
use touchpaper_engine::Error;

#[derive(Debug)]
pub enum RequestError {
    /// The caller's fault, with the status that says which.
    Refused(StatusCode, Failure),
    Trouble(Error),
}

impl From<Error> for RequestError {
    fn from(error: Error) -> Self {
        Self::Trouble(error)
    }
}

impl From<Vec<Failure>> for RequestError {
    fn from(problems: Vec<Failure>) -> Self {
        Self::Refused(StatusCode::BAD_REQUEST, invalid(problems))
    }
}

impl From<Failure> for RequestError {
    fn from(failure: Failure) -> Self {
        match failure.is_invalid_field() {
            true => vec![failure].into(),
            false => Self::Trouble(failure.into()),
        }
    }
}

impl RequestError {
    /// Refuses with 403 if there is any problem. `summary` words the message for several.
    pub fn forbid(problems: Vec<Failure>, summary: impl Fn(usize) -> String) -> Result<(), Self> {
        let failure = match &problems[..] {
            [] => return Ok(()),
            [only] => only.clone(),
            [first, ..] => {
                Failure::new(&first.code, summary(problems.len()), "Each is in `details`.")
                    .with_details(problems)
            }
        };
        Err(Self::Refused(StatusCode::FORBIDDEN, failure))
    }

    pub fn not_found(name: &str) -> Self {
        Self::not_found_with_uid(name, None)
    }

    pub fn not_found_with_uid(name: &str, uid: Option<&str>) -> Self {
        let with = uid.map(|uid| format!(" with the uid {uid:.40}")).unwrap_or_default();
        let message = format!("There is no cluster named {name}{with}.");
        let failure =
            Failure::new("ClusterNotFound", message, "List the clusters to see their names.");
        Self::Refused(StatusCode::NOT_FOUND, failure)
    }
}

/// One failure that lists every problem.
pub fn invalid(problems: Vec<Failure>) -> Failure {
    let message = match problems.as_slice() {
        [only] => only.to_string(),
        all => format!("The input has {} problems.", all.len()),
    };
    Failure::new("InvalidInput", message, "Correct each problem in `details`. Nothing was stored.")
        .with_details(problems)
}
