//! The data type that a classifier's labels had before they became class names.

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use crate::Error;

/// The data type of a classifier's labels. It converts from and to NumPy's name, such as `int64`.
///
/// A class is always named by text. A model stores this type so that the Python package can return
/// predictions in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant is NumPy's type of the same name")]
pub enum LabelType {
    #[default]
    Str,
    Bytes,
    Bool,
    Int8,
    Int16,
    Int32,
    Int64,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    Float16,
    Float32,
    Float64,
}

impl LabelType {
    pub(super) fn is_str(&self) -> bool {
        *self == Self::Str
    }

    pub(super) fn is_number(self) -> bool {
        !matches!(self, Self::Str | Self::Bytes | Self::Bool)
    }
}

impl std::str::FromStr for LabelType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::deserialize(name.into_deserializer()).map_err(|error: serde::de::value::Error| {
            Error::Invalid(format!("invalid label type: {error}"))
        })
    }
}

impl std::fmt::Display for LabelType {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}
