//! Writes the list of an API's functions.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use quote::ToTokens;

use super::Api;

#[derive(Clone)]
pub struct Function {
    pub name: String,
    /// Names and types.
    pub parameters: Vec<(String, String)>,
    returns: String,
}

impl Function {
    pub fn without_parameters(name: String, api: &Api) -> Self {
        Self { name, parameters: Vec::new(), returns: api.status.into() }
    }

    pub fn types(&self) -> impl Iterator<Item = &String> {
        self.parameters.iter().map(|(_, ty)| ty)
    }
}

/// The parts of a name such as `cuMemcpyHtoD_v2_ptds` or, after `PFN_`, `cuMemcpyHtoD_v7000_ptds`.
pub struct Name<'a> {
    pub base: &'a str,
    number: u32,
    pub per_thread: bool,
    /// The name without its per-thread suffix.
    pub plain: &'a str,
}

impl<'a> Name<'a> {
    pub fn new(name: &'a str) -> Self {
        let plain = name.trim_end_matches("_ptds").trim_end_matches("_ptsz");
        let numbered = plain.rsplit_once("_v").and_then(|(base, number)| Some((base, number.parse().ok()?)));
        let (base, number) = numbered.unwrap_or((plain, 1));
        Self { base, number, per_thread: plain != name, plain }
    }
}

/// The text of `functions.rs`, in the form that the opening page of `cuda_sys` describes.
pub fn list(api: &Api, functions: &[Function], items: &[syn::Item]) -> Result<String> {
    let versions = versions(functions, items)?;
    let Api { name: api_name, status, .. } = api;

    let mut text = format!("use super::{status};\n\n#[rustfmt::skip]\n");
    writeln!(text, "pub static ERROR_NAMES: &[({status}, &std::ffi::CStr)] = &[")?;
    for error in constants(items, api.status_enum) {
        writeln!(text, "    ({status}::{error}, c\"{error}\"),")?;
    }
    writeln!(text, "];\n\n/// Hands every function of the {api_name} API to the macro `$callback`.")?;
    writeln!(text, "#[macro_export]\nmacro_rules! {api_name}_functions {{")?;
    writeln!(text, "($callback:path $(, $($extra:tt)*)?) => {{ $callback! {{ [$($($extra)*)?]")?;
    for function in functions {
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
    if has_twin && function.types().all(|ty| ty != api.stream) {
        arguments.push(if per_thread { "PER_THREAD" } else { "LEGACY" }.to_owned());
    }
    arguments
}

pub fn declared(items: &[syn::Item]) -> Vec<Function> {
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
