// Stands in front of a mock as hosted providers do: with TLS, and a choice of HTTP/2 and HTTP/1.1.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { createSecureServer } from 'node:http2';
import { join } from 'node:path';

const without = (headers, unwanted) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !unwanted.test(name)));

/** Resolves to { url, certificate, connections }. The certificate is a file in `folder`, and signs itself. */
export async function httpsFront(t, target, folder) {
  const [key, certificate] = ['key.pem', 'certificate.pem'].map((name) => join(folder, name));
  execFileSync(
    'openssl',
    [
      'req',
      '-x509',
      '-newkey',
      'ec',
      '-pkeyopt',
      'ec_paramgen_curve:prime256v1',
      '-nodes',
      '-subj',
      '/CN=mock',
      '-addext',
      'subjectAltName=IP:127.0.0.1',
      '-keyout',
      key,
      '-out',
      certificate,
    ],
    { stdio: 'pipe' },
  );
  const connections = [];
  const server = createSecureServer(
    { key: readFileSync(key), cert: readFileSync(certificate), allowHTTP1: true },
    (req, res) => {
      const onward = request(
        target + req.url,
        { method: req.method, headers: without(req.headers, /^:/) },
        (answer) => {
          res.writeHead(answer.statusCode, without(answer.headers, /^(connection|keep-alive|transfer-encoding)$/));
          answer.on('error', () => res.destroy()).pipe(res);
        },
      );
      res.on('close', () => onward.destroy());
      req.pipe(onward.on('error', () => res.destroy()));
    },
  );
  server.on('secureConnection', (connection) => connections.push(connection));
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  t.after(() => {
    for (const connection of connections) connection.destroy();
    server.close();
  });
  return { url: `https://127.0.0.1:${server.address().port}`, certificate, connections };
}
