//! What a program can ask of the machine that it runs on.

use crate::functions::c_string;
use crate::native::Library;
use crate::{Context, Fault, natives};
use std::ffi::{CStr, OsStr};
use std::io::Error;
use std::net::Ipv4Addr;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

fn variable(name: &[u8]) -> Option<Vec<u8>> {
    std::env::var_os(OsStr::from_bytes(name)).map(OsStringExt::into_vec)
}

fn host_name() -> Result<Vec<u8>, Fault> {
    let mut name = [0u8; 257];
    // SAFETY: it writes within the room it is told of, which leaves the last zero alone.
    if unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) } != 0 {
        return Err(Fault::io("find", "this machine's name", &Error::last_os_error()));
    }
    Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_bytes().to_vec())
}

/// The IPv4 addresses of the machine's interfaces. Nothing is sent to learn them.
fn addresses() -> Vec<Ipv4Addr> {
    let (mut first, mut found) = (std::ptr::null_mut(), Vec::new());
    // SAFETY: the list is read only if it was made, and before it is freed; an address's family gives its type.
    unsafe {
        if libc::getifaddrs(&mut first) == 0 {
            for interface in std::iter::successors(first.as_ref(), |interface| interface.ifa_next.as_ref()) {
                if interface.ifa_addr.as_ref().is_some_and(|address| i32::from(address.sa_family) == libc::AF_INET) {
                    let address = interface.ifa_addr.cast::<libc::sockaddr_in>().read_unaligned();
                    found.push(u32::from_be(address.sin_addr.s_addr).into());
                }
            }
            libc::freeifaddrs(first);
        }
    }
    found
}

pub const LIBRARY: Library = Library {
    namespace: "spl.utility",
    prelude: "",
    natives: natives! {
        /// The value of an environment variable, or an empty string.
        "public stateful rstring getEnvironmentVariable(rstring name)"
        fn variable_or_empty(_cx: &Context, name: &[u8]) -> Vec<u8> {
            variable(name).unwrap_or_default()
        }

        /// The value of an environment variable, or `otherwise` if it is not set.
        "public stateful rstring getEnvironmentVariable(rstring name, rstring otherwise)"
        fn variable_or(_cx: &Context, name: &[u8], otherwise: &[u8]) -> Vec<u8> {
            variable(name).unwrap_or_else(|| otherwise.into())
        }

        /// The value of an environment variable, or an empty string; `isSet` says which.
        "public stateful rstring getEnvironmentVariable(rstring name, mutable boolean isSet)"
        fn variable_if_set(_cx: &Context, name: &[u8], is_set: &mut bool) -> Vec<u8> {
            let value = variable(name);
            *is_set = value.is_some();
            value.unwrap_or_default()
        }

        /// This machine's name.
        "public stateful rstring getHostName()"
        fn full_name(_cx: &Context) -> Result<Vec<u8>, Fault> {
            host_name()
        }

        /// This machine's name, as `getHostName` gives it.
        "public stateful rstring getConfiguredHostName()"
        fn configured_name(_cx: &Context) -> Result<Vec<u8>, Fault> {
            host_name()
        }

        /// This machine's name, up to its first dot.
        "public stateful rstring getShortHostName()"
        fn short_name(_cx: &Context) -> Result<Vec<u8>, Fault> {
            Ok(host_name()?.into_iter().take_while(|byte| *byte != b'.').collect())
        }

        /// This machine's first IPv4 address that others could reach, or else `127.0.0.1`.
        "public stateful rstring getIPAddress()"
        fn address(_cx: &Context) -> String {
            addresses().into_iter().find(|address| !address.is_loopback()).unwrap_or(Ipv4Addr::LOCALHOST).to_string()
        }

        /// Makes an empty file, named by a template that ends in `XXXXXX`, and returns its name, or an empty string.
        "public stateful rstring mktemp(rstring template)"
        fn make_temporary(_cx: &Context, template: &[u8]) -> Vec<u8> {
            let mut name = c_string(template).into_bytes_with_nul();
            // SAFETY: the name ends in zero and keeps its length, and nothing else owns the new descriptor.
            match unsafe { libc::mkstemp(name.as_mut_ptr().cast()) } {
                ..0 => name.clear(),
                descriptor => drop(unsafe { OwnedFd::from_raw_fd(descriptor) }),
            }
            name.pop();
            name
        }

        /// The system's words for an error number.
        "public rstring strerror(int32 number)"
        fn describe_error(number: i32) -> String {
            Error::from_raw_os_error(number).to_string().split(" (os error").take(1).collect()
        }
    },
};
