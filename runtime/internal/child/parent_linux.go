package child

import "syscall"

// dieWithParent has the kernel kill the child, though not its own children, when the agent dies.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
