import typescript from 'typescript-eslint';

export default [
  { ignores: ['.integ', '.venv', 'constructs/typescript/lib'] },
  ...typescript.configs.strict,
  ...typescript.configs.stylistic,
  {
    rules: {
      curly: ['error', 'multi-line'],
      eqeqeq: 'error',
      // jsii has no free functions, so static methods stand in for them.
      '@typescript-eslint/no-extraneous-class': ['error', { allowStaticOnly: true }],
    },
  },
];
