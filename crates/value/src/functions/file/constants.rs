//! The names of `spl.file`'s error numbers and other constants.

use crate::native::Library;
use crate::natives;

pub const LIBRARY: Library = Library {
    namespace: "spl.file",
    prelude: "",
    natives: natives! {
        /// Has `fseek` count from the start of the file.
        "public int32 optSEEK_SET()"
        fn seek_set() -> i32 { libc::SEEK_SET }

        /// Has `fseek` count from the present position.
        "public int32 optSEEK_CUR()"
        fn seek_cur() -> i32 { libc::SEEK_CUR }

        /// Has `fseek` count from the end of the file.
        "public int32 optSEEK_END()"
        fn seek_end() -> i32 { libc::SEEK_END }

        /// Whether an error means that the file has ended.
        "public boolean isEOF(int32 error)"
        fn is_eof(error: i32) -> bool { error == super::EOF }

        /// Whether an error means that permission was denied.
        "public boolean isEACCES(int32 error)"
        fn is_eacces(error: i32) -> bool { error == libc::EACCES }

        /// Whether an error means that the call should be tried again.
        "public boolean isEAGAIN(int32 error)"
        fn is_eagain(error: i32) -> bool { error == libc::EAGAIN }

        /// Whether an error means that the file is not open for this.
        "public boolean isEBADF(int32 error)"
        fn is_ebadf(error: i32) -> bool { error == libc::EBADF }

        /// Whether an error means that an address was wrong.
        "public boolean isEFAULT(int32 error)"
        fn is_efault(error: i32) -> bool { error == libc::EFAULT }

        /// Whether an error means that the file, or what one call would read, is too large.
        "public boolean isEFBIG(int32 error)"
        fn is_efbig(error: i32) -> bool { error == libc::EFBIG }

        /// Whether an error means that a signal interrupted the call.
        "public boolean isEINTR(int32 error)"
        fn is_eintr(error: i32) -> bool { error == libc::EINTR }

        /// Whether an error means that an argument was wrong.
        "public boolean isEINVAL(int32 error)"
        fn is_einval(error: i32) -> bool { error == libc::EINVAL }

        /// Whether an error means that the device failed, or the data was malformed.
        "public boolean isEIO(int32 error)"
        fn is_eio(error: i32) -> bool { error == libc::EIO }

        /// Whether an error means that the file is a directory.
        "public boolean isEISDIR(int32 error)"
        fn is_eisdir(error: i32) -> bool { error == libc::EISDIR }

        /// Whether an error means that there were too many symbolic links.
        "public boolean isELOOP(int32 error)"
        fn is_eloop(error: i32) -> bool { error == libc::ELOOP }

        /// Whether an error means that the process has too many files open.
        "public boolean isEMFILE(int32 error)"
        fn is_emfile(error: i32) -> bool { error == libc::EMFILE }

        /// Whether an error means that the name is too long.
        "public boolean isENAMETOOLONG(int32 error)"
        fn is_enametoolong(error: i32) -> bool { error == libc::ENAMETOOLONG }

        /// Whether an error means that the system has too many files open.
        "public boolean isENFILE(int32 error)"
        fn is_enfile(error: i32) -> bool { error == libc::ENFILE }

        /// Whether an error means that there is no such device.
        "public boolean isENODEV(int32 error)"
        fn is_enodev(error: i32) -> bool { error == libc::ENODEV }

        /// Whether an error means that there is no such file or directory.
        "public boolean isENOENT(int32 error)"
        fn is_enoent(error: i32) -> bool { error == libc::ENOENT }

        /// Whether an error means that memory ran out.
        "public boolean isENOMEM(int32 error)"
        fn is_enomem(error: i32) -> bool { error == libc::ENOMEM }

        /// Whether an error means that the disk is full.
        "public boolean isENOSPC(int32 error)"
        fn is_enospc(error: i32) -> bool { error == libc::ENOSPC }

        /// Whether an error means that a part of the path is not a directory.
        "public boolean isENOTDIR(int32 error)"
        fn is_enotdir(error: i32) -> bool { error == libc::ENOTDIR }

        /// Whether an error means that the device is not there.
        "public boolean isENXIO(int32 error)"
        fn is_enxio(error: i32) -> bool { error == libc::ENXIO }

        /// Whether an error means that a number was too large for its type.
        "public boolean isEOVERFLOW(int32 error)"
        fn is_eoverflow(error: i32) -> bool { error == libc::EOVERFLOW }

        /// Whether an error means that the operation is not permitted.
        "public boolean isEPERM(int32 error)"
        fn is_eperm(error: i32) -> bool { error == libc::EPERM }

        /// Whether an error means that the pipe has no reader.
        "public boolean isEPIPE(int32 error)"
        fn is_epipe(error: i32) -> bool { error == libc::EPIPE }

        /// Whether an error means that the file system is read-only.
        "public boolean isEROFS(int32 error)"
        fn is_erofs(error: i32) -> bool { error == libc::EROFS }

        /// Whether an error means that the file has no position to move.
        "public boolean isESPIPE(int32 error)"
        fn is_espipe(error: i32) -> bool { error == libc::ESPIPE }

        /// Whether an error means that the file is a program that is running.
        "public boolean isETXTBSY(int32 error)"
        fn is_etxtbsy(error: i32) -> bool { error == libc::ETXTBSY }

        /// Whether an error means that the call would have had to wait.
        "public boolean isEWOULDBLOCK(int32 error)"
        fn is_ewouldblock(error: i32) -> bool { error == libc::EWOULDBLOCK }
    },
};
