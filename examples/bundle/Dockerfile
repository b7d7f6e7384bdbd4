# Run `npm run build` first. `npx setpoint build --image <ref>` makes an image without Docker.
FROM node:24-alpine
WORKDIR /app
COPY dist/operator.mjs ./
USER 65532:65532
ENTRYPOINT ["node", "/app/operator.mjs"]
