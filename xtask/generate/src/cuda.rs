//! Writes `ext/cuda_sys` from the CUDA toolkit's headers.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bindgen::callbacks::{DeriveInfo, DeriveTrait, ImplementsTrait, ParseCallbacks, TypeKind};
use bindgen::{Builder, CodegenConfig, Formatter};
use quote::ToTokens;

struct Api {
    /// The module of `cuda_sys`, and the header in `include/` that gathers the API.
    name: &'static str,
    /// Matches the names of its functions, types and constants.
    items: &'static str,
    status: &'static str,
    status_enum: &'static str,
    stream: &'static str,
    /// Types that it takes from the driver API.
    borrowed: Option<&'static str>,
}

const APIS: [Api; 2] = [
    Api {
        name: "driver",
        items: "(cu|CU).*",
        status: "CUresult",
        status_enum: "cudaError_enum",
        stream: "CUstream",
        borrowed: None,
    },
    Api {
        name: "runtime",
        items: "(__cuda[A-Z]|cuda|CUDART_).*|uint3",
        status: "cudaError_t",
        status_enum: "cudaError",
        stream: "cudaStream_t",
        borrowed: Some(
            "CU(stream|event|func|kern|graph|graphNode|graphExec|userObject|memPoolHandle|uuid)_st",
        ),
    },
];

pub fn generate(cuda_include: &Path) -> Result<()> {
    for api in &APIS {
        let folder = format!("ext/cuda_sys/src/{}", api.name);
        let builder = || builder(api, cuda_include);

        let types = builder()
            .with_codegen_config(CodegenConfig::TYPES | CodegenConfig::VARS)
            .blocklist_type("PFN_.*")
            .generate()?
            .to_string();
        let import = if api.borrowed.is_some() { "use crate::driver::*;\n\n" } else { "" };
        crate::write(&format!("{folder}/types.rs"), &format!("{import}{types}"))?;

        let everything = builder().allowlist_type("PFN_.*").formatter(Formatter::None).generate()?;
        let items = syn::parse_file(&everything.to_string())?.items;
        crate::write(&format!("{folder}/functions.rs"), &function_list(api, &items)?)?;
    }
    Ok(())
}

fn builder(api: &Api, cuda_include: &Path) -> Builder {
    let own_headers = crate::workspace_root().join("xtask/generate/include");
    let builder = crate::builder(&own_headers.join(api.name).with_extension("h"))
        .clang_args([cuda_include, &own_headers].map(|folder| format!("-I{}", folder.display())))
        .allowlist_item(api.items)
        .allowlist_type("(GL|EGL|Vdp).*")
        .impl_debug(true)
        .parse_callbacks(Box::new(Derives));
    api.borrowed.into_iter().fold(builder, Builder::blocklist_type)
}

#[derive(Debug)]
struct Derives;

impl ParseCallbacks for Derives {
    fn add_derives(&self, info: &DeriveInfo) -> Vec<String> {
        if info.kind == TypeKind::Enum { vec!["Default".to_owned()] } else { Vec::new() }
    }

    fn blocklisted_type_implements_trait(&self, _: &str, _: DeriveTrait) -> Option<ImplementsTrait> {
        Some(ImplementsTrait::Yes)
    }
}

struct Function {
    name: String,
    /// Names and types.
    parameters: Vec<(String, String)>,
    returns: String,
}

/// The parts of a name such as `cuMemcpyHtoD_v2_ptds` or, after `PFN_`, `cuMemcpyHtoD_v7000_ptds`.
struct Name<'a> {
    base: &'a str,
    number: u32,
    per_thread: bool,
    /// The name without its per-thread suffix.
    plain: &'a str,
}

impl<'a> Name<'a> {
    fn new(name: &'a str) -> Self {
        let plain = name.trim_end_matches("_ptds").trim_end_matches("_ptsz");
        let numbered = plain.rsplit_once("_v").and_then(|(base, number)| Some((base, number.parse().ok()?)));
        let (base, number) = numbered.unwrap_or((plain, 1));
        Self { base, number, per_thread: plain != name, plain }
    }
}

/// The text of `functions.rs`, in the form that the opening page of `cuda_sys` describes.
fn function_list(api: &Api, items: &[syn::Item]) -> Result<String> {
    let functions = functions(items);
    let versions = versions(&functions, items)?;
    let Api { name: api_name, status, .. } = api;

    let mut text = format!("use super::{status};\n\n#[rustfmt::skip]\n");
    writeln!(text, "pub static ERROR_NAMES: &[({status}, &std::ffi::CStr)] = &[")?;
    for error in constants(items, api.status_enum) {
        writeln!(text, "    ({status}::{error}, c\"{error}\"),")?;
    }
    writeln!(text, "];\n\n/// Hands every function of the {api_name} API to the macro `$callback`.")?;
    writeln!(text, "#[macro_export]\nmacro_rules! {api_name}_functions {{")?;
    writeln!(text, "($callback:path $(, $($extra:tt)*)?) => {{ $callback! {{ [$($($extra)*)?]")?;
    for function in &functions {
        let Name { base, per_thread, plain, .. } = Name::new(&function.name);
        let parameters: Vec<_> =
            function.parameters.iter().map(|(name, ty)| format!("{name}: {ty}")).collect();
        let returns =
            if function.returns == *status { String::new() } else { format!(" -> {}", function.returns) };
        let has_twin = functions.iter().map(|f| Name::new(&f.name)).any(|f| f.per_thread && f.plain == plain);
        writeln!(
            text,
            "    {}({}){returns} => {plain}({}) {{\"{base}\", {}, {per_thread}}}",
            function.name,
            parameters.join(", "),
            arguments(api, function, per_thread, has_twin).join(", "),
            versions.get(function.name.as_str()).unwrap_or(&0),
        )?;
    }
    Ok(text + "} };\n}\n")
}

/// What a symbol passes to the one implementation that it shares with its per-thread twin.
fn arguments(api: &Api, function: &Function, per_thread: bool, has_twin: bool) -> Vec<String> {
    let pass = |(name, ty): &(String, String)| {
        if per_thread && ty == api.stream { format!("per_thread({name})") } else { name.clone() }
    };
    let mut arguments: Vec<_> = function.parameters.iter().map(pass).collect();
    if has_twin && function.parameters.iter().all(|(_, ty)| ty != api.stream) {
        arguments.push(if per_thread { "PER_THREAD" } else { "LEGACY" }.to_owned());
    }
    arguments
}

fn functions(items: &[syn::Item]) -> Vec<Function> {
    let mut functions = Vec::new();
    for item in items {
        let syn::Item::ForeignMod(block) = item else { continue };
        for item in &block.items {
            let syn::ForeignItem::Fn(syn::ForeignItemFn { sig, .. }) = item else { continue };
            let parameters = sig.inputs.iter().filter_map(|input| match input {
                syn::FnArg::Typed(typed) => Some((spell(&typed.pat), spell(&typed.ty))),
                syn::FnArg::Receiver(_) => None,
            });
            let returns = match &sig.output {
                syn::ReturnType::Default => "()".to_owned(),
                syn::ReturnType::Type(_, ty) => spell(ty),
            };
            functions.push(Function {
                name: sig.ident.to_string(),
                parameters: parameters.collect(),
                returns,
            });
        }
    }
    functions.sort_by(|a, b| a.name.cmp(&b.name));
    functions
}

/// The CUDA version in which each symbol appeared. The headers have a typedef `PFN_name_vVERSION` for each,
/// so the nth version of a name belongs to its nth symbol.
fn versions<'a>(functions: &'a [Function], items: &[syn::Item]) -> Result<BTreeMap<&'a str, u32>> {
    let mut typedefs = BTreeMap::<_, Vec<u32>>::new();
    for item in items {
        let syn::Item::Type(alias) = item else { continue };
        if let Some(name) = alias.ident.to_string().strip_prefix("PFN_").map(Name::new) {
            typedefs.entry((name.base.to_owned(), name.per_thread)).or_default().push(name.number);
        }
    }
    let mut symbols = BTreeMap::<_, Vec<&str>>::new();
    for function in functions {
        let name = Name::new(&function.name);
        symbols.entry((name.base.to_owned(), name.per_thread)).or_default().push(&function.name);
    }

    let mut versions = BTreeMap::new();
    for (key, mut numbers) in typedefs {
        let symbols =
            symbols.get_mut(&key).with_context(|| format!("no function for the typedef {key:?}"))?;
        ensure!(symbols.len() == numbers.len(), "cannot pair {symbols:?} with versions {numbers:?}");
        symbols.sort_by_key(|symbol| Name::new(symbol).number);
        numbers.sort_unstable();
        versions.extend(symbols.iter().copied().zip(numbers));
    }
    Ok(versions)
}

/// The names of a newtype enum's constants.
fn constants(items: &[syn::Item], enum_name: &str) -> Vec<String> {
    let blocks = items.iter().filter_map(|item| match item {
        syn::Item::Impl(block) if spell(&block.self_ty) == enum_name => Some(&block.items),
        _ => None,
    });
    let name = |item: &syn::ImplItem| match item {
        syn::ImplItem::Const(constant) => Some(constant.ident.to_string()),
        _ => None,
    };
    blocks.flatten().filter_map(name).collect()
}

fn spell(tokens: &impl ToTokens) -> String {
    tokens.to_token_stream().to_string().replace(":: core :: ffi :: ", "").replace("* ", "*")
}
