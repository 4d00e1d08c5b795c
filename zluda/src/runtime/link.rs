//! Linking at run time. The result is still PTX, as a kernel compiles only when it is launched.

use super::code::Code;
use super::image::{Image, SEPARATOR};
use crate::error::{Result, require};

#[derive(Default)]
pub struct Link {
    sources: Vec<ptx::Source>,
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

    /// An image that can be loaded, or saved and loaded by another process.
    pub fn complete(&mut self) -> Result<&[u8]> {
        require!(!self.sources.is_empty(), "there is nothing to link; add an input first");
        Code::new(Image { sources: self.sources.clone(), is_text: false })?;
        let texts: Vec<_> = self.sources.iter().map(ptx::Source::text).collect();
        Ok(self.images.push_mut((texts.join(SEPARATOR) + "\0").into_bytes()))
    }
}
