import { $ } from "zx";

/**
 * Runs a command and captures its output, whatever its exit status. It gets no stdin: Node's pipes are sockets, and
 * bash takes a socket there for a remote login and runs ~/.bashrc, whose settings and output would mix with ours.
 */
export const capture = $({ nothrow: true, quiet: true, stdio: ["ignore", "pipe", "pipe"] });
