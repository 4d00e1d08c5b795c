//! Functions whose results gained fields at the end in CUDA 13. CUDA 12's function fills the start.

use crate::driver::output;
use crate::exports::Implementations;

macro_rules! grown {
    ($($new:ident => $old:ident,)*) => {
        getters! {$(
            $new(subject) => output(|result| {
                let fill = const { Implementations::$old.expect("CUDA 12's function") };
                // SAFETY: the old type is the start of the new one, and the subject is only looked up.
                unsafe { fill(<*mut _>::cast(result), subject) }
            })
        ),*}
    };
}

grown! {
    cudaPointerGetAttributes_v13 => cudaPointerGetAttributes,
}
