//! Linking at run time. The result is still PTX, as a kernel compiles only when it is launched.

use std::collections::HashSet;
use std::sync::Arc;

use ptx::{Program, Source};

use super::code::Code;
use super::image::{Image, SEPARATOR};
use crate::error::{Result, require};

#[derive(Default)]
pub struct Link {
    sources: Vec<Source>,
    /// The members of static libraries, of which only some are linked.
    members: Vec<Arc<Code>>,
    /// Each completed image stays valid for as long as the link.
    images: Vec<Vec<u8>>,
}

impl Link {
    pub fn add(&mut self, image: Image) -> Result {
        if image.is_text {
            for source in &image.sources {
                Code::new(Image { sources: vec![source.clone()], is_text: true })?;
            }
        }
        self.sources.extend(image.sources);
        Ok(())
    }

    pub fn add_library(&mut self, members: Vec<Image>) -> Result {
        self.members.extend(members.into_iter().map(Code::new).collect::<Result<Vec<_>>>()?);
        Ok(())
    }

    /// An image that can be loaded, or saved and loaded by another process.
    pub fn complete(&mut self) -> Result<&[u8]> {
        let mut sources = self.sources.clone();
        let mut members: Vec<_> = self.members.iter().map(|member| &member.program).collect();
        loop {
            let linked = Code::new(Image { sources: sources.clone(), is_text: false })?;
            let Some(index) = members.iter().position(|member| belongs(member, &linked.program)) else {
                break;
            };
            sources.extend_from_slice(members.remove(index).sources());
        }
        require!(!sources.is_empty(), "there is nothing to link; add an input first");
        let texts: Vec<_> = sources.iter().map(Source::text).collect();
        Ok(self.images.push_mut((texts.join(SEPARATOR) + "\0").into_bytes()))
    }
}

/// A library's member is linked if it defines a name that is missing, or brings a kernel that is not there yet.
fn belongs(member: &Program, linked: &Program) -> bool {
    let missing: HashSet<_> =
        linked.shared_names().filter(|&(_, defined)| !defined).map(|(name, _)| name).collect();
    member.shared_names().any(|(name, defined)| defined && missing.contains(name))
        || member.kernels().any(|id| linked.kernel(&member[id].name).is_none())
}
