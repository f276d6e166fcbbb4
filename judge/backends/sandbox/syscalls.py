"""The system calls that a sandboxed program may make. Any other one fails."""

import errno
import tempfile
from functools import cache
from typing import Any

# Left out on purpose: new processes, sockets, signals to others, ptrace, namespaces, and every
# call that changes a file's owner, mode or times, which Landlock does not govern.
_ALLOWED = """
    read write readv writev pread64 pwrite64 open openat close lseek dup dup2 dup3 pipe pipe2
    stat fstat lstat newfstatat statx access faccessat faccessat2 readlink readlinkat getdents64
    getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 ftruncate
    fsync fdatasync umask mmap munmap mremap mprotect madvise brk rt_sigaction rt_sigprocmask
    rt_sigreturn sigaltstack restart_syscall alarm setitimer getitimer pause futex set_robust_list
    set_tid_address rseq sched_yield sched_getaffinity getcpu nanosleep clock_nanosleep
    clock_gettime clock_getres gettimeofday time times getrusage getrlimit getrandom uname sysinfo
    getpid getppid gettid getuid geteuid getgid getegid poll ppoll select pselect6 epoll_create1
    epoll_ctl epoll_wait epoll_pwait sendto recvfrom getsockname exit exit_group
"""
# A compiler starts processes and sets files' modes. Bubblewrap keeps both within the sandbox.
_FOR_TOOLCHAINS = """
    fork vfork execve wait4 waitid kill tgkill tkill setsid setpgid getpgrp getpgid getsid
    getgroups getresuid getresgid setresuid setresgid capget arch_prctl prctl prlimit64 setrlimit
    ioctl fcntl flock chmod fchmod fchmodat utimensat link linkat symlink symlinkat statfs fstatfs
    fallocate fadvise64 copy_file_range sendfile eventfd2 rt_sigsuspend rt_sigtimedwait
    sched_getparam sched_getscheduler getpriority membarrier msync mincore close_range sendmsg
    recvmsg shutdown
"""
_NEW_NAMESPACES = 0x7E020000
_CLONE_THREAD = 0x10000
_SOCKET_TYPE, _STREAM = 0xF, 1
_DESCRIPTOR_COMMANDS = (0, 1, 2, 3, 4, 1030)  # duplicate, get and set flags


@cache
def compiled_filter() -> bytes:
    """The seccomp program for this machine. Raises RuntimeError without libseccomp."""
    from termios import FIOCLEX, FIONBIO, FIONCLEX

    import pyseccomp as seccomp

    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))
    for name in _ALLOWED.split():
        rules.add_rule(seccomp.ALLOW, name)
    for name, condition in (
        ("clone", seccomp.Arg(0, seccomp.MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD)),
        ("prlimit64", seccomp.Arg(2, seccomp.EQ, 0)),  # it only reads a limit
        ("socketpair", seccomp.Arg(1, seccomp.MASKED_EQ, _SOCKET_TYPE, _STREAM)),  # for asyncio
        *(("fcntl", seccomp.Arg(1, seccomp.EQ, command)) for command in _DESCRIPTOR_COMMANDS),
        *(("ioctl", seccomp.Arg(1, seccomp.EQ, flag)) for flag in (FIONBIO, FIOCLEX, FIONCLEX)),
    ):
        rules.add_rule(seccomp.ALLOW, name, condition)
    return _exported(rules)


@cache
def toolchain_filter() -> bytes:
    """For other languages: processes too, and still no socket, namespace or ptrace."""
    import pyseccomp as seccomp

    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))
    for name in (*_ALLOWED.split(), *_FOR_TOOLCHAINS.split(), "socketpair"):
        rules.add_rule(seccomp.ALLOW, name)
    rules.add_rule(seccomp.ALLOW, "clone", seccomp.Arg(0, seccomp.MASKED_EQ, _NEW_NAMESPACES, 0))
    return _exported(rules)


def _exported(rules: Any) -> bytes:
    import pyseccomp as seccomp

    rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")  # the C library then tries `clone`
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()
