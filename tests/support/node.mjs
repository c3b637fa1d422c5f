// The tests run on Debian 12's Node 18, but some of the outside programs that they drive do not.

/** { node, skip }: a Node of at least that major version, or the reason to skip a test. */
export function nodeOfAtLeast(major) {
  const node = process.env.STET_NODE22 || (parseInt(process.versions.node) >= major && process.execPath);
  return { node, skip: !node && `this needs Node ${major}; set STET_NODE22 to the path of Node 22 or later` };
}
