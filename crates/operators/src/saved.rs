//! The form in which a resource keeps a Rust value in a checkpoint.

use serde::Serialize;
use serde::de::DeserializeOwned;
use splume_value::Fault;

const VERSION: u8 = 1;

pub(crate) fn encode(state: &impl Serialize) -> Result<Vec<u8>, Fault> {
    let mut bytes = vec![VERSION];
    bincode::serialize_into(&mut bytes, state).map_err(|error| Fault::fatal(format!("cannot save state: {error}")))?;
    Ok(bytes)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Fault> {
    let state = bytes.strip_prefix(&[VERSION]).and_then(|state| bincode::deserialize(state).ok());
    state.ok_or_else(|| Fault::fatal("the operator's saved state is damaged, or from a later version of splume"))
}
