// The JavaScript side of the protocol in contender.py.
const lines = require('readline').createInterface({ input: process.stdin })[Symbol.asyncIterator]();

exports.mark = async (line) => {
  console.log(line);
  await lines.next();
};

exports.serve = async (run) => {
  for (let line; !(line = await lines.next()).done; console.log('idle')) {
    await run(Object.fromEntries(line.value.split(' ').map((word) => word.split('='))));
  }
  process.exit(0);
};
